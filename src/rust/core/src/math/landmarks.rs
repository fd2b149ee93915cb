//! Carries what is known of some cells over to all the others, through their nearest such cells.

use crate::math::neighbours::{Effort, Index};
use crate::math::order::largest;
use crate::math::sparse::Csr;
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

/// Enough landmarks to outvote a stray one, and few enough to stay within a small domain.
const NEAREST: usize = 8;

/// For each cell, its nearest landmarks with weights that sum to one.
pub(crate) struct Nearest(Csr);

impl Nearest {
    pub fn find(
        landmarks: Array2<f32>,
        cells: ArrayView2<f32>,
        seed: i32,
        progress: &Progress,
    ) -> Result<Self> {
        let count = NEAREST.min(landmarks.nrows());
        let index = Index::new(landmarks, Effort::ROUGH, seed, progress)?;
        let mut nearest = index.nearest_to(cells, count, progress)?;
        // By inverse squared distance, so that a landmark keeps its own value.
        nearest.entries.par_chunks_mut(count).for_each(|row| {
            let closest = row[0].value;
            for entry in row.iter_mut() {
                entry.value =
                    if entry.value > closest { (closest / entry.value).powi(2) } else { 1.0 };
            }
            let sum: f32 = row.iter().map(|entry| entry.value).sum();
            row.iter_mut().for_each(|entry| entry.value /= sum);
        });
        Ok(Self(nearest))
    }

    /// The weighted mean of `value(cell, landmark)`, which lies from 0 to 1.
    pub fn mean(&self, value: impl Fn(usize, usize) -> f64 + Sync) -> Vec<f64> {
        let of_cell = |cell: usize| {
            let terms = self
                .0
                .row(cell)
                .iter()
                .map(|near| f64::from(near.value) * value(cell, near.index()));
            terms.sum::<f64>().min(1.0)
        };
        (0..self.0.rows()).into_par_iter().map(of_cell).collect()
    }

    /// The label with the most weight.
    pub fn vote(&self, labels: &[usize]) -> Vec<usize> {
        let of_cell = |cell: usize| {
            let (row, mut support) = (self.0.row(cell), [0.0; NEAREST]);
            for (support, candidate) in support.iter_mut().zip(row) {
                let alike =
                    row.iter().filter(|near| labels[near.index()] == labels[candidate.index()]);
                *support = alike.map(|near| near.value).sum::<f32>();
            }
            labels[row[largest(&support)].index()]
        };
        (0..self.0.rows()).into_par_iter().map(of_cell).collect()
    }

    /// The mean confidence of the landmarks, counting those of another domain as zero.
    pub fn confidence(
        &self,
        labels: &[usize],
        landmark_labels: &[usize],
        landmark_confidence: &[f64],
    ) -> Vec<f64> {
        self.mean(|cell, landmark| {
            f64::from(landmark_labels[landmark] == labels[cell]) * landmark_confidence[landmark]
        })
    }
}
