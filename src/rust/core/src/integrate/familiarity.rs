//! How like the fitted tissue a new cell's neighbourhood is.
//!
//! The fit's components cannot tell: what is new in a cell lies in directions that they leave out.
//! So neighbourhoods are compared in a sketch of all the genes.

use super::Rule;
use super::anchors::Anchors;
use crate::math::dense::select;
use crate::math::distance::Panels;
use crate::math::kmeans::{Points, assign, group_means};
use crate::math::order::{groups, label_count, median, pick};
use crate::math::random::{Purpose, stream, subset};
use crate::math::sparse::Csr;
use crate::space::smoothing::smooth;
use crate::space::{Layout, LearningSet, Tissue};
use crate::{Progress, Result};
use ndarray::{Array1, Array2, Axis};
use rand::Rng;
use serde::{Deserialize, Serialize};

/// Steps of smoothing, which average about twenty cells.
const SMOOTHING: f32 = 3.0;
/// The fitted tissue is summarised by this many kinds of neighbourhood, from this many cells.
const KINDS: usize = 64;
const SUMMARISED_CELLS: usize = 3000;
/// Squared distances from the nearest kind, in units of the fitted tissue's own variance. Replicate
/// sections lie under the first, and other organs at several times the second.
const FAMILIAR: f32 = 1.0;
const FOREIGN: f32 = 3.0;
/// The share of a neighbourhood's noise by which its distance is uncertain.
const NOISE_ALLOWANCE: f32 = 0.3;
/// Tissues that differ by a shift also differ in other ways, by about this share of it.
const SHIFT_ALLOWANCE: f32 = 0.3;
/// How the genes' logged means correlate: above the first between replicate sections, and under the
/// second between organs. Different patients lie in between.
const SAME_TISSUE: f64 = 0.9;
const OTHER_TISSUE: f64 = 0.6;
/// What rounding can add to a squared distance, which is all there is to a constant tissue.
const ROUNDING: f32 = 1e-4;
/// A cell with fewer neighbours than this, or in a smaller sample, has no neighbourhood to judge.
const MIN_NEIGHBOURS: usize = 3;
const MIN_SAMPLE_SIZE: usize = 20;

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Familiarity {
    /// Kinds of neighbourhood x the columns of a sketch.
    pub kinds: Array2<f32>,
    /// The variance between the neighbourhoods of a batch, without their noise. It is raised where
    /// the fitted tissue itself would otherwise have foreign cells.
    pub variance: f32,
}

struct Neighbourhoods {
    /// Cells x the columns of a sketch.
    means: Array2<f32>,
    /// What the cells' own noise adds to a squared distance from each mean.
    noise: Array1<f32>,
    can_be_judged: Vec<bool>,
}

impl Neighbourhoods {
    fn new(
        sketch: Array2<f32>,
        adjacency: &Csr,
        layout: &Layout,
        progress: &Progress,
    ) -> Result<Self> {
        let means = smooth(sketch.clone(), adjacency, SMOOTHING, progress)?;
        // With random signs, the cells' deviations average to noise of the same size.
        let (mut deviations, mut rng) = (sketch - &means, stream(0, Purpose::Sketch, 1));
        for mut cell in deviations.rows_mut().into_iter().filter(|_| rng.random()) {
            cell *= -1.0;
        }
        let noise = smooth(deviations, adjacency, SMOOTHING, progress)?;
        let noise = noise.map_axis(Axis(1), |cell| cell.dot(&cell)).insert_axis(Axis(1));
        let noise = smooth(noise, adjacency, SMOOTHING, progress)?.remove_axis(Axis(1));
        let can_be_judged = layout.sample_ranges().into_iter().flat_map(|sample| {
            let is_large = sample.len() >= MIN_SAMPLE_SIZE;
            sample.map(move |cell| is_large && adjacency.row(cell).len() >= MIN_NEIGHBOURS)
        });
        Ok(Self { means, noise, can_be_judged: can_be_judged.collect() })
    }
}

impl Familiarity {
    /// `sketch` is of the `cells`.
    pub(crate) fn learn(
        sketch: Array2<f32>,
        cells: &LearningSet,
        seed: i32,
        progress: &Progress,
    ) -> Result<Self> {
        let around = Neighbourhoods::new(sketch, &cells.tiles.adjacency, &cells.layout, progress)?;
        let Neighbourhoods { means, noise, can_be_judged } = &around;
        let centres = group_means(means.view(), &cells.batches, label_count(&cells.batches));
        let squares = (means - centres.select(Axis(0), &cells.batches)).pow2().sum();
        let variance = ((squares - noise.sum()) / noise.len() as f32).max(0.0);

        let mut rng = stream(seed, Purpose::Sketch, 2);
        let points = select(means.view(), &subset(means.nrows(), SUMMARISED_CELLS, &mut rng));
        let count = (points.nrows() / 10).clamp(1, KINDS);
        let kinds = Points::new(points.view()).kmeans(count, 3, &mut rng, progress)?.centres;
        let nearest = assign(&Panels::new(means.view()), kinds.view(), progress)?.squared_distances;
        let needed = cells.tiles.core.iter().filter(|&&cell| can_be_judged[cell]).map(|&cell| {
            (nearest[cell] - noise[cell]) / FAMILIAR.midpoint(FOREIGN)
                - NOISE_ALLOWANCE * noise[cell]
        });
        Ok(Self { kinds, variance: needed.fold(variance, f32::max) })
    }

    /// From 1 for a cell like the fitted tissue, to 0 for one like none of it; in the layout's
    /// order. `agreement` compares the mean profile of some of the caller's cells with the fit's.
    pub(crate) fn likeness(
        &self,
        sketch: Array2<f32>,
        tissue: &Tissue,
        agreement: impl Fn(&[usize]) -> Result<f64>,
        seed: i32,
        progress: &Progress,
    ) -> Result<Vec<f64>> {
        progress.begin("Comparing with the model")?;
        let around = Neighbourhoods::new(sketch, &tissue.adjacency, &tissue.layout, progress)?;
        let mut likeness = vec![1.0; around.noise.len()];
        for batch in groups(&tissue.batches) {
            let (judged, others): (Vec<usize>, Vec<usize>) =
                batch.into_iter().partition(|&cell| around.can_be_judged[cell]);
            if judged.is_empty() {
                continue;
            }
            let unmoved = Array1::zeros(self.kinds.ncols());
            let own = self.likeness_after(&unmoved, &around, &judged, progress)?;
            judged.iter().zip(own).for_each(|(&cell, own)| likeness[cell] = own);

            // A batch effect may explain the distant cells, as far as they are the same kind of tissue.
            let far: Vec<usize> =
                judged.iter().copied().filter(|&cell| likeness[cell] < 1.0).collect();
            let agreement =
                if far.is_empty() { 0.0 } else { agreement(&pick(&tissue.layout.order, &far))? };
            if agreement > OTHER_TISSUE {
                let credit = ((agreement - OTHER_TISSUE) / (SAME_TISSUE - OTHER_TISSUE)).min(1.0);
                let anchors = Anchors::of_smoothed(around.means.view(), &judged, seed, progress)?;
                let shift = anchors.align_to(&self.kinds, Rule::Majority, progress)?.best_shift;
                for (&cell, moved) in
                    far.iter().zip(self.likeness_after(&shift, &around, &far, progress)?)
                {
                    likeness[cell] = likeness[cell].max(credit * moved);
                }
            }
            let usual = median(judged.iter().map(|&cell| likeness[cell])).unwrap_or(1.0);
            others.into_iter().for_each(|cell| likeness[cell] = usual);
        }
        Ok(likeness)
    }

    fn likeness_after(
        &self,
        shift: &Array1<f32>,
        around: &Neighbourhoods,
        cells: &[usize],
        progress: &Progress,
    ) -> Result<Vec<f64>> {
        let points = Panels::of_rows(around.means.view(), cells.iter().copied());
        let nearest = assign(&points, (&self.kinds - shift).view(), progress)?;
        let usual = self.variance + SHIFT_ALLOWANCE * shift.dot(shift) + ROUNDING;
        let likeness = |(&cell, squared): (&usize, f32)| {
            let noise = around.noise[cell];
            let distance = (squared - noise) / (usual + NOISE_ALLOWANCE * noise);
            f64::from(((FOREIGN - distance) / (FOREIGN - FAMILIAR)).clamp(0.0, 1.0))
        };
        Ok(cells.iter().zip(nearest.squared_distances).map(likeness).collect())
    }
}
