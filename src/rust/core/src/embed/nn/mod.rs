//! The operations that the networks are made of, on candle tensors.
//!
//! Each has a CPU kernel here, a CUDA kernel in `gpu/kernels.cu`, and a case in [`check`]. Tensors
//! are `f32` matrices. A *paired* matrix has two rows for each cell: its own, then its shuffled one.

mod adam;
pub mod check;
mod contrast;
mod gpu;
mod graph;
mod host;
mod inputs;
mod linear;
mod penalty;
mod prelu;
mod reconstruction;
mod rows;
mod sample;
mod tape;

pub(crate) use adam::Adam;
#[cfg(test)]
pub(crate) use gpu::emulator::emulated;
pub use gpu::{DeviceChoice, Hardware};
pub(crate) use graph::Graph;
pub(crate) use host::{to_array, to_tensor};
pub(crate) use inputs::Inputs;
pub(crate) use penalty::PairCells;
pub(crate) use rows::Shuffle;
pub(crate) use tape::{Gradients, Tape};
