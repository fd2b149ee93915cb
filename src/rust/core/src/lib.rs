//! The core of SpaceFlowR: plain matrices in, plain values out, and no R.
//!
//! [`pipeline::fit`] turns counts and coordinates into an embedding, and [`analysis::analyse`]
//! finds its domains and its pSM. Run each call inside [`with_threads`].
//!
//! The modules are listed from the earliest to the latest. Each uses only those above it.

mod error;

mod progress;

mod math;

pub mod space;

pub mod structures;

pub mod features;

pub mod integrate;

pub mod embed;

pub mod domains;

pub mod trajectory;

pub mod statistics;

pub mod communication;

pub mod analysis;

pub mod pipeline;

pub mod stored;

pub mod simulate;

#[cfg(test)]
mod testing;

pub use error::{Error, Result};
pub use math::parallel::with_threads;
pub use progress::{Progress, Status};
