//! Linear algebra, searches and seeded randomness. Nothing here knows what a cell or a gene is.

pub(crate) mod dense;
pub(crate) mod distance;
pub(crate) mod kmeans;
pub(crate) mod landmarks;
pub(crate) mod neighbours;
pub(crate) mod order;
pub(crate) mod outliers;
pub(crate) mod parallel;
pub(crate) mod pca;
pub(crate) mod propagate;
pub(crate) mod random;
pub(crate) mod residuals;
pub(crate) mod sparse;
pub(crate) mod tiled;
