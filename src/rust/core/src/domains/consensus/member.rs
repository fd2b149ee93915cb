//! One mixture of the consensus, and the cells that all of them are fitted to.

use crate::domains::merging::{Merged, Potts, merge_down};
use crate::domains::mixture::{Fitting, Mixture};
use crate::math::dense::select;
use crate::math::kmeans::Points;
use crate::math::order::{inverse, label_count, pick};
use crate::math::outliers::{Blends, unusual_rows};
use crate::math::pca::{self, Projection};
use crate::math::random::{Purpose, stream};
use crate::space::{Tiles, Tiling, Tissue};
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};
use rand::Rng;
use std::ops::RangeInclusive;

/// A mixture sees this many leading components of the embedding. How many hold signal differs
/// between tissues, so the mixtures hedge over a range.
pub(super) const DIMS: RangeInclusive<usize> = 8..=24;
/// Components are divided by this power of their deviation. At 0 the k-means start would hear only
/// the strongest, and at 1 it would hear noise as loudly.
const WHITENING: f32 = 0.35;
/// The ridge keeps a mixture from splitting along an axis with almost no spread. The tolerance is
/// loose, since the consensus evens out what one mixture leaves unfinished.
const FITTING: Fitting = Fitting { ridge: 0.03, tolerance: 2e-3 };
/// Cells in a tile of the subsample: few, to cover the tissue, and enough to hold some edges.
const CELLS_PER_TILE: usize = 16;
/// Up to one unusual cell is added for this many of the budget.
const UNUSUAL_SHARE: usize = 40;

pub(super) struct Subsample {
    pub tiles: Tiles,
    /// From the embedding to `rows`.
    pub projection: Projection,
    /// Cells x dimensions, and its transpose.
    pub rows: Array2<f32>,
    pub columns: Array2<f32>,
    states: Vec<u32>,
    pub seed: i32,
}

impl Subsample {
    /// `embedding` is in the caller's order, and `states` in the layout's.
    pub fn draw(
        embedding: ArrayView2<f32>,
        states: &[u32],
        tissue: &Tissue,
        budget: usize,
        seed: i32,
        progress: &Progress,
    ) -> Result<Self> {
        let order = &tissue.layout.order;
        let mut unusual = Vec::new();
        if order.len() > budget {
            let leading = embedding.slice(s![.., ..embedding.ncols().min(*DIMS.end())]);
            // A rim that was drawn in full would outweigh a rare structure, and take its domain.
            let rows =
                unusual_rows(leading, budget / UNUSUAL_SHARE, Blends::AreUsual, seed, progress)?;
            // With their neighbours, so that they have borders as other cells do.
            let places = pick(&inverse(order), &rows);
            let near = places.iter().flat_map(|&cell| tissue.adjacency.row(cell));
            unusual = near.map(|edge| edge.index()).chain(places.iter().copied()).collect();
        }
        let tiling = Tiling { budget, cells_per_tile: CELLS_PER_TILE, border: 0 };
        let tiles = Tiles::sample(tissue, tiling, unusual, &mut stream(seed, Purpose::Tiles, 1));
        let points = select(embedding, &pick(order, &tiles.cells));
        let pca::Components { mut projection, scores } = pca::of_dense(points, *DIMS.end())?;
        let deviations = pca::column_deviations(scores.view());
        let floor = (1e-4 * deviations[0]).max(1e-20);
        let scales = deviations.mapv(|deviation| deviation.max(floor).powf(-WHITENING));
        projection.axes *= &scales;
        let rows = scores * &scales;
        Ok(Self {
            columns: rows.t().as_standard_layout().into_owned(),
            states: pick(states, &tiles.cells),
            tiles,
            projection,
            rows,
            seed,
        })
    }

    /// The log-probability of some `labels` of these cells, given their states and their graph.
    pub fn score(&self, labels: &[usize]) -> f64 {
        let is_member = |(cell, label): (usize, usize)| f32::from(labels[cell] == label);
        let memberships = Array2::from_shape_fn((labels.len(), label_count(labels)), is_member);
        let potts = Potts::new(memberships.view(), &self.states, &self.tiles.adjacency);
        potts.score() * labels.len() as f64
    }
}

pub(super) struct Member {
    pub mixture: Mixture,
    /// How its components became its domains.
    pub merged: Merged,
}

impl Member {
    /// `index` seeds the member's own choices: its dimensions, its components and its start.
    pub fn learn(
        cells: &Subsample,
        index: usize,
        dims: RangeInclusive<usize>,
        components: RangeInclusive<usize>,
        domains: usize,
        progress: &Progress,
    ) -> Result<Self> {
        let mut rng = stream(cells.seed, Purpose::Clustering, index + 1);
        let dims = rng.random_range(dims).min(cells.rows.ncols());
        let count = rng.random_range(components).min(cells.rows.nrows());
        let (rows, columns) =
            (cells.rows.slice(s![.., ..dims]), cells.columns.slice(s![..dims, ..]));
        let start = Points::new(rows).kmeans(count, 3, &mut rng, progress)?.assignment.labels;
        let (mixture, _) = Mixture::fit(columns, &start, count, FITTING, progress)?;
        let memberships = mixture.e_step(columns).0.reversed_axes();
        let memberships = memberships.as_standard_layout();
        let mut potts = Potts::new(memberships.view(), &cells.states, &cells.tiles.adjacency);
        Ok(Self { mixture, merged: merge_down(&mut potts, count, domains, progress)? })
    }

    /// Adds, for each column of `points`, its membership of each domain to that domain's row.
    pub fn add_memberships(&self, points: ArrayView2<f32>, mut domains: ArrayViewMut2<f32>) {
        let (components, _) = self.mixture.e_step(points.slice(s![..self.mixture.dims(), ..]));
        for (component, &domain) in components.rows().into_iter().zip(&self.merged.labels) {
            domains.row_mut(domain).scaled_add(1.0, &component);
        }
    }
}
