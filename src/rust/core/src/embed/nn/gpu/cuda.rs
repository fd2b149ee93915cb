//! The calls to the CUDA driver.

use super::{Argument, Hardware};
use crate::{Error, Result};
use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::driver::{DevicePtr, LaunchConfig, PushKernelArg, sys};
use candle_core::{CudaDevice, DType, Device, Storage, Tensor};

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
const BLOCK: usize = 256;
/// Kernels stride over what a grid of this many blocks leaves.
const MAX_BLOCKS: usize = 1 << 20;

/// What a driver answers to code from a later toolkit.
const TOO_OLD: [&str; 2] = ["UNSUPPORTED_PTX_VERSION", "REQUIRES_NEWER_DRIVER"];

impl Hardware {
    pub(super) fn gpu() -> Result<Self> {
        let open = || -> Result<Self> {
            let device = Device::new_cuda(0)?;
            let cuda = device.as_cuda_device()?;
            // SAFETY: all work goes to this device's one stream, which orders it.
            unsafe { cuda.disable_event_tracking() };
            // Fails on a GPU older than the one that the kernels were compiled for.
            cuda.get_or_load_custom_func("adam", "spaceflow", PTX)?;
            // By default, freed memory goes back to the system at every epoch's synchronisation.
            keep_freed_memory(cuda, u64::MAX);
            let gpu_name = Some(cuda.cuda_stream().context().name().w()?);
            Ok(Self { device, gpu_name, gpu_failure: None })
        };
        open().map_err(|error| match error {
            Error::Internal(cause) if TOO_OLD.iter().any(|code| cause.contains(code)) => Error::input(
                format!("The NVIDIA driver is older than the CUDA toolkit of this build: {cause}"),
                "Update the driver, or install again with a toolkit no newer than the CUDA version that nvidia-smi shows.",
            ),
            Error::Internal(cause) => Error::input(
                format!("Found no usable NVIDIA GPU: {cause}"),
                "Use `device = \"cpu\"`, or check the GPU and its driver with nvidia-smi.",
            ),
            other => other,
        })
    }
}

impl Drop for Hardware {
    fn drop(&mut self) {
        if let Device::Cuda(cuda) = &self.device {
            keep_freed_memory(cuda, 0);
            // A failure here has already been reported by the call that caused it.
            let _ = self.device.synchronize();
        }
    }
}

/// A tuning hint only: a GPU without memory pools refuses it.
fn keep_freed_memory(cuda: &CudaDevice, mut bytes: u64) {
    let mut pool = std::ptr::null_mut();
    let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    // SAFETY: both pointers outlive the calls, and the attribute is a 64-bit integer.
    unsafe {
        if sys::cuDeviceGetDefaultMemPool(&mut pool, cuda.cuda_stream().context().cu_device())
            .result()
            .is_ok()
        {
            sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut bytes).cast());
        }
    }
}

fn address(tensor: &Tensor) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cuda(storage) = &*storage else {
        return Err(Error::internal("a GPU kernel got a CPU tensor"));
    };
    let stream = storage.device.cuda_stream();
    let base = match tensor.dtype() {
        DType::U32 => storage.as_cuda_slice::<u32>()?.device_ptr(&stream).0,
        _ => storage.as_cuda_slice::<f32>()?.device_ptr(&stream).0,
    };
    Ok(base + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
}

/// `None` if the last argument, the kernel's output, is not on a GPU.
pub(super) fn run(kernel: &str, arguments: &[Argument]) -> Option<Result<()>> {
    let [Argument::Size(threads), .., Argument::Tensor(output)] = arguments else {
        return None;
    };
    let cuda = output.device().as_cuda_device().ok()?;
    let launch = || {
        let words: Vec<u64> =
            arguments.iter().map(|argument| argument.word(address)).collect::<Result<_>>()?;
        let function = cuda.get_or_load_custom_func(kernel, "spaceflow", PTX)?;
        let mut call = function.builder();
        for word in &words {
            call.arg(word);
        }
        let shape = LaunchConfig {
            grid_dim: (threads.div_ceil(BLOCK).clamp(1, MAX_BLOCKS) as u32, 1, 1),
            block_dim: (BLOCK as u32, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the emulator's tests check each call's arguments against the kernel's signature.
        unsafe { call.launch(shape) }.w()?;
        Ok(())
    };
    Some(launch())
}
