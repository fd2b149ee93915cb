//! Runs `kernels.cu` on the CPU, compiled as C++, so that tests cover the GPU path without a GPU.

use super::Argument;
use crate::Result;
use crate::embed::nn::host::host;
use candle_core::{DType, Tensor};
use libloading::Library;
use std::cell::Cell;
use std::ffi::{CString, c_char};
use std::process::Command;
use std::sync::LazyLock;

thread_local!(static ON: Cell<bool> = const { Cell::new(false) });

static KERNELS: LazyLock<Library> = LazyLock::new(|| {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/src/embed/nn/gpu/emulator.cpp");
    let library = format!("{}/emulator-{}.so", env!("OUT_DIR"), std::process::id());
    let flags = ["-std=c++17", "-O1", "-shared", "-fPIC", source, "-o", &library];
    let compiler = std::env::var("CXX").unwrap_or("c++".into());
    assert!(Command::new(compiler).args(flags).status().unwrap().success());
    // SAFETY: the library has no initialisers.
    let kernels = unsafe { Library::new(&library) }.unwrap();
    std::fs::remove_file(library).unwrap();
    kernels
});

pub(super) fn is_on() -> bool {
    ON.get()
}

/// Sends this thread's operations down their GPU path.
pub(crate) fn emulated<T>(work: impl FnOnce() -> T) -> T {
    ON.set(true);
    let result = work();
    ON.set(false);
    result
}

pub(super) fn run(kernel: &str, arguments: &[Argument]) -> Result<()> {
    let address = |tensor: &Tensor| match tensor.dtype() {
        DType::U32 => Ok(host(tensor).slice::<u32>()?.as_ptr() as u64),
        _ => Ok(host(tensor).slice::<f32>()?.as_ptr() as u64),
    };
    let words: Vec<u64> =
        arguments.iter().map(|argument| argument.word(address)).collect::<Result<_>>()?;
    let kinds = arguments.iter().map(|argument| match argument {
        Argument::Tensor(tensor) if tensor.dtype() == DType::U32 => b'i',
        Argument::Tensor(_) => b't',
        Argument::Size(_) => b's',
        Argument::Float(_) => b'f',
    });
    let kinds = CString::new(kinds.collect::<Vec<u8>>()).unwrap();
    type Entry = unsafe extern "C" fn(*const u64, *const c_char) -> bool;
    // SAFETY: every entry point has this type, and calls its kernel only if the kinds match.
    let called = unsafe {
        KERNELS.get::<Entry>(format!("run_{kernel}").as_bytes()).unwrap()(
            words.as_ptr(),
            kinds.as_ptr(),
        )
    };
    assert!(called, "{kernel} does not take {kinds:?}");
    Ok(())
}
