//! What integration needs to know of a batch, measured on a sample of its cells.

use super::anchors::Anchors;
use super::structure::Structure;
use crate::math::dense::select;
use crate::math::order::pick;
use crate::math::random::{Purpose, stream, subset};
use crate::math::sparse::Csr;
use crate::space::Tiles;
use crate::space::smoothing::smooth;
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2};

/// Cells are drawn in runs of neighbours, which share most of the border that smoothing needs.
const RUN: usize = 24;
/// Steps of smoothing: enough for an anchor to be a kind of neighbourhood and not a cell type.
const SMOOTHING: usize = 3;

pub(super) struct Summary {
    pub anchors: Anchors,
    /// The sampled cells x components, each averaged once with its neighbours.
    pub cells: Array2<f32>,
    pub structure: Structure,
}

impl Summary {
    /// Of about `budget` of the `cells`, which ascend.
    pub fn new(
        scores: ArrayView2<f32>,
        adjacency: &Csr,
        cells: &[usize],
        budget: usize,
        seed: i32,
        progress: &Progress,
    ) -> Result<Self> {
        let mut rng = stream(seed, Purpose::Anchors, 0);
        let runs: Vec<&[usize]> = cells.chunks(RUN).collect();
        let core = pick(&runs, &subset(runs.len(), budget / RUN, &mut rng)).concat();
        let tiles = Tiles::around(adjacency, core, SMOOTHING);
        let own = select(scores, &tiles.cells);
        let structure = Structure::new(own.view(), &tiles)?;
        let once = smooth(own, &tiles.adjacency, 1.0, progress)?;
        let cells = select(once.view(), &tiles.core);
        let smoothed = smooth(once, &tiles.adjacency, SMOOTHING as f32 - 1.0, progress)?;
        let anchors = Anchors::of_points(select(smoothed.view(), &tiles.core), &mut rng, progress)?;
        Ok(Self { anchors, cells, structure })
    }
}
