//! A batch's kinds of neighbourhood, and the shift that lays them on those of other batches.

use crate::math::dense::select;
use crate::math::distance::Panels;
use crate::math::kmeans::{KMeans, Points, assign};
use crate::math::order::{group_sizes, median, pick};
use crate::math::random::{Generator, Purpose, stream, subset};
use crate::math::sparse::Csr;
use crate::space::Tiles;
use crate::space::smoothing::smooth;
use crate::{Progress, Result};
use ndarray::{Array1, Array2, ArrayView2, Axis};

/// Several anchors for each domain of a usual section, so that a small domain has its own.
const MAX_ANCHORS: usize = 48;
/// With fewer cells, an anchor is mostly their noise.
const CELLS_PER_ANCHOR: usize = 25;
/// A batch's anchors come from about this many cells, which gives each over a hundred.
const CELLS: usize = 6000;
/// Those are drawn in runs of neighbours, which share most of the border that smoothing needs.
const RUN: usize = 24;
/// Steps of smoothing: enough for an anchor to be a kind of neighbourhood and not a cell type.
const SMOOTHING: usize = 3;
/// A round costs only anchors x anchors distances, so there are plenty and no test of convergence.
const ROUNDS: usize = 40;
/// The misfit is the anchors' median squared distance from the reference, over their own variance.
/// At 1, the shift explains none of the batch's structure. Trust fades between the two limits, so
/// that a small change in the data cannot switch the correction on or off.
const TRUSTED_MISFIT: f32 = 0.6;
const REFUSED_MISFIT: f32 = 0.95;
/// An anchor has no counterpart at this many times the median squared distance.
const UNMATCHED_GAP: f32 = 2.0;

pub(super) struct Anchors {
    pub centres: Array2<f32>,
    sizes: Vec<usize>,
}

pub(super) struct Alignment {
    pub best_shift: Array1<f32>,
    /// The share of that shift to take, from 0 to 1.
    pub trust: f32,
    /// The anchors that are left far from the reference.
    pub unmatched: Vec<usize>,
}

impl Anchors {
    /// The k-means centres of the smoothed scores of a batch's `cells`.
    pub fn find(
        scores: ArrayView2<f32>,
        adjacency: &Csr,
        cells: &[usize],
        seed: i32,
        progress: &Progress,
    ) -> Result<Self> {
        let mut rng = stream(seed, Purpose::Anchors, 0);
        let runs: Vec<&[usize]> = cells.chunks(RUN).collect();
        let core = pick(&runs, &subset(runs.len(), CELLS / RUN, &mut rng)).concat();
        let tiles = Tiles::around(adjacency, core, SMOOTHING);
        let smoothed =
            smooth(select(scores, &tiles.cells), &tiles.adjacency, SMOOTHING as f32, progress)?;
        Self::of_points(select(smoothed.view(), &tiles.core), &mut rng, progress)
    }

    /// The same, of scores that have been smoothed.
    pub fn of_smoothed(
        smoothed: ArrayView2<f32>,
        cells: &[usize],
        seed: i32,
        progress: &Progress,
    ) -> Result<Self> {
        let mut rng = stream(seed, Purpose::Anchors, 0);
        let drawn = pick(cells, &subset(cells.len(), CELLS, &mut rng));
        Self::of_points(select(smoothed, &drawn), &mut rng, progress)
    }

    fn of_points(points: Array2<f32>, rng: &mut Generator, progress: &Progress) -> Result<Self> {
        let count = (points.nrows() / CELLS_PER_ANCHOR).clamp(1, MAX_ANCHORS);
        let KMeans { centres, assignment } =
            Points::new(points.view()).kmeans(count, 10, rng, progress)?;
        let sizes = group_sizes(&assignment.labels);
        let used: Vec<usize> = (0..sizes.len()).filter(|&anchor| sizes[anchor] > 0).collect();
        Ok(Self { centres: centres.select(Axis(0), &used), sizes: pick(&sizes, &used) })
    }

    /// Iterated closest points, with Geman and McClure's weights against outliers.
    pub fn align_to(&self, reference: &Array2<f32>, progress: &Progress) -> Result<Alignment> {
        let mut shift = Array1::zeros(reference.ncols());
        // The median squared distance to the reference, and each anchor's as a multiple of it.
        let (mut typical, mut gaps) = (0.0, Vec::new());
        for _ in 0..ROUNDS {
            let moved = &self.centres + &shift;
            let nearest = assign(&Panels::new(moved.view()), reference.view(), progress)?;
            let squares = nearest.squared_distances.iter().map(|&square| f64::from(square));
            typical = median(squares.clone()).unwrap_or(0.0).max(1e-20);
            gaps = squares.map(|square| (square / typical) as f32).collect();
            let weight = |(gap, &size): (&f32, &usize)| size as f32 / (1.0 + gap).powi(2);
            let weights: Array1<f32> = gaps.iter().zip(&self.sizes).map(weight).collect();
            let pulls = reference.select(Axis(0), &nearest.labels) - moved;
            shift += &(weights.dot(&pulls) / weights.sum());
        }
        let misfit = typical as f32 / self.centres.var_axis(Axis(0), 0.0).sum();
        let trust = ((REFUSED_MISFIT - misfit) / (REFUSED_MISFIT - TRUSTED_MISFIT)).clamp(0.0, 1.0);
        let is_unmatched = |anchor: &usize| trust < 1.0 || gaps[*anchor] > UNMATCHED_GAP;
        let unmatched = (0..gaps.len()).filter(is_unmatched).collect();
        Ok(Alignment { best_shift: shift, trust, unmatched })
    }
}
