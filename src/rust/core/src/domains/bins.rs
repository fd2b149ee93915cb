//! From the results of pools to those of their bins, with borders at the bins' own resolution.

use super::borders::redraw;
use crate::math::dense::{select, zeros};
use crate::math::kmeans::group_means;
use crate::math::order::{inverse, label_count, pick};
use crate::space::smoothing::smooth;
use crate::space::{Pools, Tissue};
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2, Axis};

/// Steps of smoothing for each bin of a pool, which blur a value over about a third of its width.
const STEPS_PER_BIN: f32 = 0.15;
/// The time grows with the steps, and large pools are blurred enough by these.
const MAX_STEPS: f32 = 8.0;

/// Columns of an embedding. Blurring holds three copies of them, for millions of bins.
const BLURRED_AT_ONCE: usize = 16;

/// What a fit keeps of each bin's pool, so that its domains can be found again.
pub struct Pooling {
    pub pools: Pools,
    /// For each bin, the state of its pool.
    pub states: Vec<u32>,
}

impl Pooling {
    /// The pools' own embedding, from that of their bins.
    pub fn means(&self, embedding: ArrayView2<f32>) -> Array2<f32> {
        group_means(embedding, &self.pools.of_bin, label_count(&self.pools.of_bin))
    }
}

/// All values are in the caller's order of pools or bins.
pub(crate) struct Bins<'a> {
    pub pools: &'a Pools,
    /// Of the bins.
    pub tissue: &'a Tissue,
    pub progress: &'a Progress,
}

impl Bins<'_> {
    /// Row-major values that change smoothly from pool to pool.
    fn blur(&self, values: ArrayView2<f32>) -> Result<Array2<f32>> {
        let Tissue { layout, adjacency, .. } = self.tissue;
        let size = self.pools.of_bin.len() as f32 / values.nrows() as f32;
        let steps = (STEPS_PER_BIN * size).ceil().min(MAX_STEPS);
        let blocky = select(values, &pick(&self.pools.of_bin, &layout.order));
        Ok(select(smooth(blocky, adjacency, steps, self.progress)?.view(), &inverse(&layout.order)))
    }

    /// Each pool's bins have its own embedding as their mean, so that it can be had back.
    pub fn embedding(&self, of_pools: ArrayView2<f32>) -> Result<Array2<f32>> {
        let mut embedding = zeros((self.pools.of_bin.len(), of_pools.ncols()));
        let parts = of_pools.axis_chunks_iter(Axis(1), BLURRED_AT_ONCE);
        for (part, mut columns) in
            parts.zip(embedding.axis_chunks_iter_mut(Axis(1), BLURRED_AT_ONCE))
        {
            columns.assign(&self.blur(part.as_standard_layout().view())?);
        }
        let missing =
            &of_pools - group_means(embedding.view(), &self.pools.of_bin, of_pools.nrows());
        for (mut bin, &pool) in embedding.rows_mut().into_iter().zip(&self.pools.of_bin) {
            bin += &missing.row(pool);
        }
        Ok(embedding)
    }

    /// For values from 0 to 1.
    pub fn shares(&self, of_pools: &[f64]) -> Result<Vec<f64>> {
        let column = ndarray::aview1(of_pools).mapv(|share| share as f32).insert_axis(Axis(1));
        Ok(self
            .blur(column.view())?
            .iter()
            .map(|&share| f64::from(share).clamp(0.0, 1.0))
            .collect())
    }

    /// The labels and the confidence, with borders redrawn from the bins' own `states`.
    pub fn domains(
        &self,
        labels: &[usize],
        confidence: &[f64],
        states: &[u32],
    ) -> Result<(Vec<usize>, Vec<f64>)> {
        let (order, confidence) = (&self.tissue.layout.order, self.shares(confidence)?);
        let blocky = pick(labels, &self.pools.of_bin);
        if label_count(labels) == 1 {
            return Ok((blocky, confidence));
        }
        let redrawn = redraw(
            &pick(&blocky, order),
            &pick(states, order),
            &self.tissue.adjacency,
            self.progress,
        )?;
        let places = inverse(order);
        let own = |(confidence, &place): (f64, &usize)| {
            confidence.min(redrawn.probabilities[place].into())
        };
        Ok((pick(&redrawn.labels, &places), confidence.into_iter().zip(&places).map(own).collect()))
    }
}
