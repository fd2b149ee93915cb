//! Errors, each with its cause and what to change.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{cause}")]
    Input { cause: String, remedy: &'static str },
    #[error("The run was cancelled.")]
    Cancelled,
    #[error("The GPU ran out of memory.")]
    GpuMemory,
    #[error("Internal error: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn input(cause: impl Into<String>, remedy: &'static str) -> Self {
        let cause = cause.into();
        Self::Input { cause, remedy }
    }

    pub(crate) fn damaged_model() -> Self {
        Self::input(
            "The model is damaged.",
            "Make it again with `GetModel()`, and store it with `saveRDS()`.",
        )
    }

    pub(crate) fn internal(cause: impl std::fmt::Debug) -> Self {
        Self::Internal(format!("{cause:?}"))
    }

    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Input { remedy, .. } => remedy,
            Self::Cancelled => "Run it again.",
            Self::GpuMemory => "Use `device = \"cpu\"`, free the GPU, or fit fewer cells or genes.",
            Self::Internal(_) => "Please report this to the SpaceFlowR maintainers.",
        }
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        // candle boxes the errors of the driver and of cuBLAS, so only their text tells them apart.
        // Any lines after the first are a backtrace.
        let text = error.to_string().lines().next().unwrap_or_default().to_owned();
        if text.contains("OUT_OF_MEMORY") || text.contains("ALLOC_FAILED") {
            Self::GpuMemory
        } else {
            Self::Internal(text)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_gpu_is_told_from_other_failures() {
        let from = |text: &str| Error::from(candle_core::Error::Cuda(text.into()));
        let full = from("DriverError(CUDA_ERROR_OUT_OF_MEMORY, \"out of memory\")");
        assert!(matches!(full, Error::GpuMemory));
        assert!(matches!(from("CUDA_ERROR_LAUNCH_FAILED"), Error::Internal(_)));
    }
}
