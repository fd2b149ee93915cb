//! Differences between conditions, which a correction of batches must leave in place.

use super::fade;
use crate::math::kmeans::group_means;
use crate::math::order::{label_count, largest};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

/// Ratios of the variance between conditions to that between their replicates. Chance gives 1, and
/// keeping a chance difference would split every domain by condition.
const CHANCE_RATIO: f32 = 1.5;
const CLEAR_RATIO: f32 = 2.5;

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Conditions {
    /// Conditions x components: the mean of what the correction takes off their batches.
    pub levels: Array2<f32>,
    /// The share of the differences between those that is given back.
    pub kept: f32,
}

impl Conditions {
    /// `levels` is batches x components. `of_batch` numbers the conditions without gaps.
    pub(super) fn learn(levels: ArrayView2<f32>, of_batch: &[Option<usize>]) -> Option<Self> {
        let (batches, labels): (Vec<usize>, Vec<usize>) =
            of_batch.iter().enumerate().filter_map(|(batch, &own)| Some((batch, own?))).unzip();
        let count = label_count(&labels);
        if count < 2 {
            return None;
        }
        let own = levels.select(Axis(0), &batches);
        let means = group_means(own.view(), &labels, count);
        let fitted = means.select(Axis(0), &labels);
        let between = (&fitted - own.mean_axis(Axis(0))?).pow2().sum() / (count - 1) as f32;
        let kept = match batches.len() - count {
            0 => 1.0,
            freedom => {
                let within = (own - fitted).pow2().sum() / freedom as f32;
                fade(between / within, CHANCE_RATIO, CLEAR_RATIO)
            }
        };
        Some(Self { levels: means, kept })
    }

    /// What to add to a batch. One of no known `condition` takes that with the nearest level.
    pub(super) fn difference(
        &self,
        condition: Option<usize>,
        level: ArrayView1<f32>,
    ) -> Array1<f32> {
        let closeness = -(&self.levels - &level).pow2().sum_axis(Axis(1));
        let condition = condition.unwrap_or_else(|| largest(&closeness.to_vec()));
        (&self.levels.row(condition) - &self.levels.row(0)) * self.kept
    }
}
