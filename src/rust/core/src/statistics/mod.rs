//! Tests of every gene, on sparse data: between groups of cells, or along a gradient.

mod by_gene;
mod design;
pub mod paga;
pub mod ranks;
pub mod scores;

pub use by_gene::{ByGene, Selection};
pub use design::Design;

#[cfg(test)]
mod tests;
