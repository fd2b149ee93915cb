//! The core of SpaceFlowR: plain matrices in, plain values out, and no R.
//!
//! [`model::fit`] turns counts and coordinates into an embedding. [`analysis::analyse`] finds
//! its domains and its pseudotime. Run each call inside [`with_threads`].

pub mod analysis;
pub mod communication;
mod correction;
mod dense;
mod distance;
pub mod domains;
mod error;
pub mod expression;
mod kmeans;
mod landmarks;
pub mod model;
mod neighbours;
pub mod ops;
mod order;
pub mod paga;
mod parallel;
mod pca;
pub mod prediction;
mod progress;
mod random;
pub mod simulate;
pub mod space;
mod sparse;
pub mod statistics;
#[cfg(test)]
mod testing;
pub mod trajectory;

pub use error::{Error, Result};
pub use parallel::with_threads;
pub use progress::{Progress, Stage};
