//! Choosing a device, and launching the kernels of `kernels.cu` on it.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(test)]
pub(super) mod emulator;
mod sparse;

pub(super) use sparse::DeviceCsr;

use crate::{Error, Result};
use candle_core::{DType, Device, Tensor};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda,
}

/// An open device. Dropping it hands a GPU's memory back.
pub struct Hardware {
    pub(crate) device: Device,
    /// `None` for the CPU.
    pub gpu_name: Option<String>,
    /// Why a CUDA build that was free to choose took the CPU.
    pub gpu_failure: Option<String>,
}

impl Hardware {
    pub fn open(choice: DeviceChoice) -> Result<Self> {
        let cpu = |gpu_failure| Self { device: Device::Cpu, gpu_name: None, gpu_failure };
        match choice {
            DeviceChoice::Cpu => Ok(cpu(None)),
            DeviceChoice::Cuda => Self::gpu(),
            DeviceChoice::Auto => Ok(Self::gpu()
                .unwrap_or_else(|error| cpu(cfg!(feature = "cuda").then(|| error.to_string())))),
        }
    }

    #[cfg(not(feature = "cuda"))]
    fn gpu() -> Result<Self> {
        Err(Error::input(
            "Cannot use a GPU: this copy of SpaceFlowR was built without CUDA.",
            "Use `device = \"cpu\"`, or install again with the environment variable SPACEFLOWR_CUDA=1.",
        ))
    }
}

/// Whether operations on this device go through `kernels.cu`.
pub(super) fn drives(device: &Device) -> bool {
    #[cfg(test)]
    if emulator::is_on() {
        return true;
    }
    device.is_cuda()
}

/// A tensor for a kernel to fill.
pub(super) fn output(shape: (usize, usize), device: &Device) -> Result<Tensor> {
    if !device.is_cuda() {
        // In the emulator, an element that no thread writes spoils the result.
        return Ok(Tensor::from_vec(vec![f32::NAN; shape.0 * shape.1], shape, device)?);
    }
    // SAFETY: kernels write an element before anything reads it.
    Ok(unsafe { Tensor::empty(shape, DType::F32, device) }?)
}

#[cfg_attr(not(any(test, feature = "cuda")), expect(dead_code))]
pub(super) enum Argument<'a> {
    Tensor(&'a Tensor),
    Size(usize),
    Float(f32),
}

impl<'a> From<&'a Tensor> for Argument<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<usize> for Argument<'_> {
    fn from(size: usize) -> Self {
        Self::Size(size)
    }
}

impl From<f32> for Argument<'_> {
    fn from(value: f32) -> Self {
        Self::Float(value)
    }
}

#[cfg(any(test, feature = "cuda"))]
impl Argument<'_> {
    /// The argument in the low bytes of a word, which is where a kernel reads it.
    fn word(&self, address: fn(&Tensor) -> Result<u64>) -> Result<u64> {
        match *self {
            Self::Tensor(tensor) if tensor.is_contiguous() => address(tensor),
            Self::Tensor(_) => Err(Error::internal("a kernel got a strided tensor")),
            Self::Size(size) => Ok(size as u64),
            Self::Float(value) => Ok(value.to_bits().into()),
        }
    }
}

/// `launch!(kernel[threads](arguments...))`.
macro_rules! launch {
    ($kernel:ident[$threads:expr]($($argument:expr),+ $(,)?)) => {
        $crate::embed::nn::gpu::run(stringify!($kernel), &[($threads as usize).into(), $($argument.into()),+])
    };
}
pub(super) use launch;

/// The first argument is the number of threads.
pub(super) fn run(kernel: &str, arguments: &[Argument]) -> Result<()> {
    #[cfg(test)]
    if emulator::is_on() {
        return emulator::run(kernel, arguments);
    }
    #[cfg(feature = "cuda")]
    if let Some(outcome) = cuda::run(kernel, arguments) {
        return outcome;
    }
    Err(Error::Internal(format!("no GPU for {kernel} and its {} arguments", arguments.len())))
}
