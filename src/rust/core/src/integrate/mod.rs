//! The second stage: the components of several batches are made comparable.
//!
//! Batches that already lie on each other are one family, and are corrected as one. Families of the
//! same make-up, such as replicate sections, differ by a shift. Patients also differ in what varies
//! within them, and are compared along the programmes that they share.

mod anchors;
mod conditions;
mod familiarity;
mod families;
mod programmes;
mod structure;
mod summary;

pub use conditions::Conditions;
pub use familiarity::Familiarity;
pub use programmes::Programmes;

use crate::math::dense::{product, select};
use crate::math::order::{groups, label_count};
use crate::space::Tissue;
use crate::{Progress, Result};
use anchors::Alignment;
use families::Family;
use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};
use programmes::Mapping;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// The reference stops growing here, so that the time grows with the batches and not their square.
const MAX_REFERENCE_ANCHORS: usize = 400;
/// Cells that are mapped at once.
const BLOCK: usize = 16_384;

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Integration {
    /// Anchors x components: the fitted tissue, onto which any new batch is shifted.
    pub anchors: Array2<f32>,
    pub rule: Rule,
    /// Where the batches differ by more than a shift.
    pub programmes: Option<Programmes>,
    /// Where the user has named differences that are to stay.
    pub conditions: Option<Conditions>,
    /// One for each batch.
    pub corrections: Vec<Correction>,
}

/// How a batch finds its shift. A model keeps the rule that it was fitted with, so that its
/// predictions never change.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// Each batch on its own, by most of its anchors: the rule of model format 1.
    Majority,
    /// With families of batches, and guards against a widespread disease and against chance.
    Guarded,
}

/// A cell's components are multiplied by any `map`, and the `offset` is added.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    /// The rank by size of the batch's family. In a fit, the largest is the reference.
    pub family: usize,
    /// The share of the best shift that is taken: 0 where no shift explains the batch.
    pub trust: f32,
    pub map: Option<Array2<f32>>,
    pub offset: Array1<f32>,
}

impl Integration {
    /// `conditions` has each batch's condition, if it has just one. It may be empty.
    pub(crate) fn learn(
        scores: ArrayView2<f32>,
        tissue: &Tissue,
        conditions: &[Option<usize>],
        seed: i32,
        progress: &Progress,
    ) -> Result<Self> {
        let families = families::find(scores, tissue, Rule::Guarded, seed, progress)?;
        let summaries: Vec<_> = families.iter().map(|family| &family.summary).collect();
        let mut integration = Self {
            anchors: Array2::zeros((0, scores.ncols())),
            rule: Rule::Guarded,
            programmes: Programmes::learn(&summaries)?,
            conditions: None,
            corrections: Vec::new(),
        };
        let levels = integration.correct(&families, MAX_REFERENCE_ANCHORS, seed, progress)?;
        integration.conditions = Conditions::learn(levels.view(), conditions);
        integration.keep_conditions(levels.view(), conditions);
        Ok(integration)
    }

    /// The same reference, with a correction for each batch of another tissue.
    pub(crate) fn adapt(
        &self,
        scores: ArrayView2<f32>,
        tissue: &Tissue,
        seed: i32,
        progress: &Progress,
    ) -> Result<Self> {
        let families = families::find(scores, tissue, self.rule, seed, progress)?;
        let mut integration = self.clone();
        let levels = integration.correct(&families, 0, seed, progress)?;
        integration.keep_conditions(levels.view(), &[]);
        Ok(integration)
    }

    pub(crate) fn apply(&self, scores: &mut Array2<f32>, batches: &[usize]) {
        for cells in groups(batches) {
            let Correction { map, offset, .. } = &self.corrections[batches[cells[0]]];
            if let Some(map) = map {
                for block in cells.chunks(BLOCK) {
                    let mapped = product(select(scores.view(), block).view(), map.view());
                    for (&cell, mapped) in block.iter().zip(mapped.rows()) {
                        scores.row_mut(cell).assign(&mapped);
                    }
                }
            }
            cells.iter().for_each(|&cell| scores.row_mut(cell).scaled_add(1.0, offset));
        }
    }

    /// Sets the corrections. Each family adds the anchors that it alone has, until the reference
    /// holds `max_anchors`. Gives batches x components: the level that is taken off each batch.
    fn correct(
        &mut self,
        families: &[Family],
        max_anchors: usize,
        seed: i32,
        progress: &Progress,
    ) -> Result<Array2<f32>> {
        let batches = families.iter().map(|family| label_count(&family.batches)).max().unwrap_or(0);
        let dims = self.anchors.ncols();
        let untouched =
            Correction { family: 0, trust: 1.0, map: None, offset: Array1::zeros(dims) };
        self.corrections = vec![untouched.clone(); batches];
        let mut levels = Array2::zeros((batches, dims));
        let map = |family: &Family| {
            let programmes = self.programmes.as_ref();
            programmes
                .map(|programmes| programmes.mapping(&family.summary, seed, progress))
                .transpose()
        };
        let mappings: Vec<Option<Mapping>> = families.par_iter().map(map).collect::<Result<_>>()?;
        for (rank, (family, mapping)) in families.iter().zip(mappings).enumerate() {
            let mut correction = Correction { family: rank, ..untouched.clone() };
            let (mut anchors, mut level) = (family.summary.anchors.clone(), Array1::zeros(dims));
            if let Some(mapping) = mapping {
                anchors.centres = anchors.centres.dot(&mapping.map) + &mapping.offset;
                (correction.map, correction.offset, level) =
                    (Some(mapping.map), mapping.offset, mapping.level);
            }
            if !self.anchors.is_empty() {
                let Alignment { best_shift, trust, unmatched } =
                    anchors.align_to(&self.anchors, self.rule, progress)?;
                let shift = best_shift * trust;
                anchors.centres = anchors.centres.select(Axis(0), &unmatched) + &shift;
                (correction.trust, correction.offset, level) =
                    (trust, correction.offset + &shift, level - shift);
            }
            if self.anchors.nrows() < max_anchors {
                self.anchors = concatenate![Axis(0), self.anchors, anchors.centres];
            }
            for &batch in &family.batches {
                self.corrections[batch] = correction.clone();
                levels.row_mut(batch).assign(&level);
            }
        }
        Ok(levels)
    }

    /// Gives each batch back what its condition differs by.
    fn keep_conditions(&mut self, levels: ArrayView2<f32>, known: &[Option<usize>]) {
        let Some(conditions) = &self.conditions else { return };
        for (batch, correction) in self.corrections.iter_mut().enumerate() {
            let condition = known.get(batch).copied().flatten();
            correction.offset += &conditions.difference(condition, levels.row(batch));
        }
    }
}

/// From 0 where `value` is at `none`, to 1 where it is at `full`. A correction fades in so, lest a
/// small change in the data switch it on or off.
fn fade(value: f32, none: f32, full: f32) -> f32 {
    let share = (value - none) / (full - none);
    if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) }
}

#[cfg(test)]
mod tests;
