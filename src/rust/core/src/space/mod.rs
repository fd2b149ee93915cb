//! Where the cells lie: their order, their graph, tiles of them, and smoothing over neighbours.

mod alpha;
mod graph;
mod layout;
mod overlap;
mod pools;
mod search;
pub(crate) mod smoothing;
mod tiles;
mod touching;

pub(crate) use alpha::{Mesh, Site, triangulate};
pub use graph::{GraphKind, GraphSettings};
pub use layout::Layout;
pub(crate) use layout::{Point, Sample, distance};
pub use overlap::Probe;
pub use pools::Pools;
pub(crate) use search::Search;
pub(crate) use tiles::{LearningSet, Tiles, Tiling};
pub(crate) use touching::spacing;

use crate::math::order::pick;
use crate::math::sparse::Csr;
use crate::{Progress, Result};
use ndarray::Array2;

/// The cells as the caller lists them.
#[derive(Clone)]
pub struct Positions {
    /// Cells x 2 or cells x 3, and finite.
    pub coordinates: Array2<f64>,
    /// Each cell's sample: the cells that share a coordinate system.
    pub samples: Vec<usize>,
    /// Each cell's technical batch.
    pub batches: Vec<usize>,
}

/// The cells in the layout's order, with their graph.
pub struct Tissue {
    pub(crate) layout: Layout,
    pub(crate) adjacency: Csr,
    pub(crate) batches: Vec<usize>,
}

impl Tissue {
    pub(crate) fn new(
        positions: Positions,
        graph: &GraphSettings,
        progress: &Progress,
    ) -> Result<Self> {
        let layout = Layout::new(positions.coordinates.view(), &positions.samples);
        Ok(Self {
            adjacency: layout.graph(graph, progress)?,
            batches: pick(&positions.batches, &layout.order),
            layout,
        })
    }
}

#[cfg(test)]
mod tests;
