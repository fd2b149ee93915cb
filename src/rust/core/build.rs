//! With the `cuda` feature, compiles the kernels to PTX.

use std::env;
use std::process::Command;

const KERNELS: &str = "src/embed/nn/gpu/kernels.cu";

fn main() {
    println!("cargo::rerun-if-changed={KERNELS}");
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    // candle's kernels read the same variable. The driver translates PTX for later GPUs.
    println!("cargo::rerun-if-env-changed=CUDA_COMPUTE_CAP");
    let capability = env::var("CUDA_COMPUTE_CAP").expect("CUDA_COMPUTE_CAP names the oldest GPU");
    let ptx = format!("{}/kernels.ptx", env::var("OUT_DIR").expect("cargo sets OUT_DIR"));
    let architecture = format!("-arch=compute_{capability}");
    let flags = ["--ptx", "-Werror=all-warnings", &architecture, KERNELS, "-o", &ptx];
    let status = Command::new("nvcc").args(flags).status();
    assert!(status.expect("nvcc is on the PATH").success(), "nvcc failed");
}
