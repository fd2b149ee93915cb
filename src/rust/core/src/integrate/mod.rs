//! The second stage: batch effects, removed as one shift of each batch's principal components.
//!
//! Matching the batches' means would also even out what they really differ in. So each batch is
//! summarised by anchors, its kinds of neighbourhood, and is shifted until those lie on the
//! anchors of the batches before it. An anchor without a counterpart has almost no say.

mod anchors;
mod familiarity;

pub use familiarity::Familiarity;

use crate::math::order::{groups, label_count};
use crate::space::Tissue;
use crate::{Progress, Result};
use anchors::Anchors;
use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Integration {
    /// Anchors x components: the fitted tissue, onto which any new batch is shifted.
    pub anchors: Array2<f32>,
    /// Batches x components.
    pub shifts: Array2<f32>,
    /// The share of each batch's best shift that is taken: 0 where no shift explains the batch.
    pub trust: Array1<f32>,
}

impl Integration {
    /// The largest batch stays in place. Each of the others adds the anchors that it alone has.
    pub(crate) fn learn(
        scores: ArrayView2<f32>,
        tissue: &Tissue,
        seed: i32,
        progress: &Progress,
    ) -> Result<Self> {
        let batches = anchors_by_batch(scores, tissue, seed, progress)?;
        let mut integration = Self::unshifted(batches[0].1.centres.clone(), tissue);
        for (batch, own) in &batches[1..] {
            let private = integration.add_batch(*batch, own, progress)?;
            integration.anchors = concatenate![Axis(0), integration.anchors, private];
        }
        Ok(integration)
    }

    /// The same anchors, with a shift onto them for each batch of another tissue.
    pub(crate) fn adapt(
        &self,
        scores: ArrayView2<f32>,
        tissue: &Tissue,
        seed: i32,
        progress: &Progress,
    ) -> Result<Self> {
        let mut integration = Self::unshifted(self.anchors.clone(), tissue);
        for (batch, own) in anchors_by_batch(scores, tissue, seed, progress)? {
            integration.add_batch(batch, &own, progress)?;
        }
        Ok(integration)
    }

    pub(crate) fn apply(&self, scores: &mut Array2<f32>, batches: &[usize]) {
        for (mut cell, &batch) in scores.rows_mut().into_iter().zip(batches) {
            cell += &self.shifts.row(batch);
        }
    }

    fn unshifted(anchors: Array2<f32>, tissue: &Tissue) -> Self {
        let batches = label_count(&tissue.batches);
        let shifts = Array2::zeros((batches, anchors.ncols()));
        Self { anchors, shifts, trust: Array1::ones(batches) }
    }

    /// Finds the batch's shift. Gives its anchors that have no counterpart, shifted.
    fn add_batch(
        &mut self,
        batch: usize,
        own: &Anchors,
        progress: &Progress,
    ) -> Result<Array2<f32>> {
        let alignment = own.align_to(&self.anchors, progress)?;
        let shift = alignment.best_shift * alignment.trust;
        self.shifts.row_mut(batch).assign(&shift);
        self.trust[batch] = alignment.trust;
        Ok(own.centres.select(Axis(0), &alignment.unmatched) + shift)
    }
}

/// Each batch with its anchors, the largest first.
fn anchors_by_batch(
    scores: ArrayView2<f32>,
    tissue: &Tissue,
    seed: i32,
    progress: &Progress,
) -> Result<Vec<(usize, Anchors)>> {
    progress.begin("Aligning batches")?;
    let mut batches = groups(&tissue.batches);
    batches.sort_by_key(|cells| std::cmp::Reverse(cells.len()));
    let summarise = |cells: &Vec<usize>| {
        let anchors = Anchors::find(scores, &tissue.adjacency, cells, seed, progress)?;
        Ok((tissue.batches[cells[0]], anchors))
    };
    batches.par_iter().map(summarise).collect()
}

#[cfg(test)]
mod tests;
