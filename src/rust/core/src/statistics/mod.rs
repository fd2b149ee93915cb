//! Tests of every gene, on sparse data: between groups of cells, or along a gradient.

mod by_gene;
mod design;
mod lags;
pub mod paga;
pub mod ranks;
pub mod scores;

pub use by_gene::{ByGene, Selection};
pub use design::Design;
pub(crate) use lags::Lags;

#[cfg(test)]
mod tests;
