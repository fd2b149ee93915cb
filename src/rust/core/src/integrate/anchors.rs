//! A batch's kinds of neighbourhood, and the shift that lays them on those of other batches.
//!
//! Matching the batches' means would also even out what they really differ in. Among anchors, one
//! without a counterpart has almost no say.

use super::{Rule, fade};
use crate::math::dense::select;
use crate::math::distance::{Panels, point};
use crate::math::kmeans::{Assignment, KMeans, Points, assign};
use crate::math::order::{group_sizes, median, pick, quantile, sorted};
use crate::math::random::{Generator, Purpose, stream, subset};
use crate::{Progress, Result};
use ndarray::{Array1, Array2, ArrayView2, Axis};

/// Several anchors for each domain of a usual section, so that a small domain has its own.
const MAX_ANCHORS: usize = 48;
/// With fewer cells, an anchor is mostly their noise.
const CELLS_PER_ANCHOR: usize = 25;
/// A batch's anchors come from at most this many cells, which gives each over a hundred.
pub(super) const MAX_CELLS: usize = 6000;
/// A shift has settled when its step is this share of the usual squared distance.
const SETTLED: f32 = 1e-8;
const MAX_ROUNDS: usize = 40;
/// The misfit is the anchors' median squared distance from the reference, over their own variance.
/// At 1, the shift explains none of the batch's structure.
const TRUSTED_MISFIT: f32 = 0.6;
const REFUSED_MISFIT: f32 = 0.95;
/// An anchor has no counterpart at this many times the median squared distance.
const UNMATCHED_GAP: f32 = 2.0;
/// The least part of a batch that can vouch for it as healthy tissue does.
const SIZEABLE: f64 = 0.1;
/// One or two anchors can match by accident.
const FEWEST_VOUCHING: usize = 3;
/// Such a part decides if the shift that it needs is under this share of the majority's.
const MUCH_SHORTER: f32 = 0.5;
/// Chance alone gives a squared shift of about this many times the usual squared distance, over
/// the number of anchors. Such a shift is not taken.
const CHANCE_SHIFT: f32 = 2.0;

#[derive(Clone)]
pub(super) struct Anchors {
    pub centres: Array2<f32>,
    /// Each one's share of the cells.
    shares: Array1<f32>,
}

pub(super) struct Alignment {
    pub best_shift: Array1<f32>,
    /// The share of that shift to take, from 0 to 1.
    pub trust: f32,
    /// The anchors that are left far from the reference.
    pub unmatched: Vec<usize>,
}

/// Where iterated closest points come to rest.
struct Rest {
    shift: Array1<f32>,
    /// From each anchor to the reference.
    squared_distances: Vec<f32>,
    /// The one of those that the weights were set by.
    scale: f32,
}

impl Anchors {
    /// Of some `cells`, whose scores have been smoothed.
    pub fn of_smoothed(
        smoothed: ArrayView2<f32>,
        cells: &[usize],
        seed: i32,
        progress: &Progress,
    ) -> Result<Self> {
        let mut rng = stream(seed, Purpose::Anchors, 0);
        let drawn = pick(cells, &subset(cells.len(), MAX_CELLS, &mut rng));
        Self::of_points(select(smoothed, &drawn), &mut rng, progress)
    }

    /// The centres of a k-means.
    pub fn of_points(
        points: Array2<f32>,
        rng: &mut Generator,
        progress: &Progress,
    ) -> Result<Self> {
        let count = (points.nrows() / CELLS_PER_ANCHOR).clamp(1, MAX_ANCHORS);
        let KMeans { centres, assignment } =
            Points::new(points.view()).kmeans(count, 10, rng, progress)?;
        let sizes = group_sizes(&assignment.labels);
        let used: Vec<usize> = (0..sizes.len()).filter(|&anchor| sizes[anchor] > 0).collect();
        let shares = used.iter().map(|&anchor| sizes[anchor] as f32 / points.nrows() as f32);
        Ok(Self { centres: centres.select(Axis(0), &used), shares: shares.collect() })
    }

    pub fn mean(&self) -> Array1<f32> {
        self.shares.dot(&self.centres)
    }

    pub fn align_to(
        &self,
        reference: &Array2<f32>,
        rule: Rule,
        progress: &Progress,
    ) -> Result<Alignment> {
        let middle = |squares: &[f32]| {
            median(squares.iter().map(|&square| square.into())).unwrap_or(0.0) as f32
        };
        let majority = self.settle(reference, middle, progress)?;
        let misfit = majority.scale / self.centres.var_axis(Axis(0), 0.0).sum();
        let trust = fade(misfit, REFUSED_MISFIT, TRUSTED_MISFIT);
        let tolerance = UNMATCHED_GAP * majority.scale;
        let Rest { shift, squared_distances, .. } = match rule {
            Rule::Majority => majority,
            Rule::Guarded => self.guard(majority, reference, progress)?,
        };
        let is_unmatched = |anchor: &usize| trust < 1.0 || squared_distances[*anchor] > tolerance;
        let unmatched = (0..self.shares.len()).filter(is_unmatched).collect();
        Ok(Alignment { best_shift: shift, trust, unmatched })
    }

    /// A batch effect moves all of a batch, and a disease only a part. So if a sizeable part matches
    /// with a much shorter shift than the majority needs, the majority is what has changed.
    fn guard(&self, majority: Rest, reference: &Array2<f32>, progress: &Progress) -> Result<Rest> {
        let minority =
            self.settle(reference, |squares| self.within_sizeable_part(squares), progress)?;
        let by_chance = CHANCE_SHIFT * majority.scale / self.shares.len() as f32;
        let length = |rest: &Rest| rest.shift.dot(&rest.shift).sqrt();
        let is_minority_right = minority.scale <= majority.scale
            && length(&minority) < MUCH_SHORTER * length(&majority);
        let mut rest = if is_minority_right { minority } else { majority };
        rest.shift *= fade(length(&rest).powi(2), by_chance, 2.0 * by_chance);
        Ok(rest)
    }

    /// Iterated closest points from no shift, with Geman and McClure's weights. They fall off
    /// beyond the squared distance that `heeded` picks from those of the anchors.
    fn settle(
        &self,
        reference: &Array2<f32>,
        heeded: impl Fn(&[f32]) -> f32,
        progress: &Progress,
    ) -> Result<Rest> {
        let mut rest = Rest {
            shift: Array1::zeros(reference.ncols()),
            squared_distances: Vec::new(),
            scale: 0.0,
        };
        for _ in 0..MAX_ROUNDS {
            let moved = &self.centres + &rest.shift;
            let Assignment { labels, squared_distances } = nearest(&moved, reference, progress)?;
            let scale = heeded(&squared_distances).max(1e-20);
            let weight = |(square, share): (&f32, &f32)| share / (1.0 + square / scale).powi(2);
            let weights: Array1<f32> =
                squared_distances.iter().zip(&self.shares).map(weight).collect();
            let step = weights.dot(&(reference.select(Axis(0), &labels) - moved)) / weights.sum();
            rest = Rest { shift: rest.shift + &step, squared_distances, scale };
            if step.dot(&step) < SETTLED * scale {
                break;
            }
        }
        Ok(rest)
    }

    /// The least of the anchors' `squares` that holds a sizeable part of the cells.
    fn within_sizeable_part(&self, squares: &[f32]) -> f32 {
        let holds_enough = |limit: &f32| {
            let within = squares.iter().zip(&self.shares).filter(|(square, _)| *square <= limit);
            within.clone().count() >= FEWEST_VOUCHING.min(squares.len())
                && f64::from(within.map(|(_, share)| share).sum::<f32>()) >= SIZEABLE
        };
        squares.iter().copied().filter(holds_enough).fold(f32::MAX, f32::min)
    }

    /// The squared distance within which a sizeable part of these anchors lies from the `other` ones.
    pub fn gap_to(&self, other: &Self, progress: &Progress) -> Result<f32> {
        let squares = nearest(&self.centres, &other.centres, progress)?.squared_distances;
        Ok(quantile(&sorted(squares.into_iter().map(f64::from)), SIZEABLE) as f32)
    }

    /// The median squared distance from an anchor to the next. A lone anchor has none.
    pub fn spacing(&self) -> Option<f64> {
        let (panels, mut distances) = (Panels::new(self.centres.view()), Vec::new());
        median((0..self.shares.len()).filter_map(|anchor| {
            panels.to_all(point(self.centres.view(), anchor), &mut distances);
            distances.swap_remove(anchor);
            distances.iter().copied().reduce(f32::min).map(f64::from)
        }))
    }
}

fn nearest(points: &Array2<f32>, centres: &Array2<f32>, progress: &Progress) -> Result<Assignment> {
    assign(&Panels::new(points.view()), centres.view(), progress)
}
