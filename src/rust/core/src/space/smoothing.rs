//! Averaging over spatial neighbours, and how much of it a tissue needs.

use crate::dense::{product, select};
use crate::ops::{Graph, to_array, to_tensor};
use crate::pca::column_means;
use crate::random::{Purpose, stream};
use crate::sparse::Csr;
use crate::{Progress, Result};
use candle_core::Device;
use ndarray::{Array2, ArrayView2, s};
use rand::seq::IndexedRandom;

/// The most steps of averaging that a tissue is found to need.
const MAX_STEPS: f32 = 16.0;
/// Steps for each unit of noise-to-signal ratio times reach, in edges.
const STEPS_PER_NEED: f32 = 0.6;
/// Components in which the signal is measured.
const COMPONENTS: usize = 30;
/// Walks over which it is measured, from all cells together.
const WALKS: usize = 60_000;

/// `values` after some steps of averaging, the last of which may be a part of one.
pub(crate) fn smooth(
    values: Array2<f32>,
    adjacency: &Csr,
    steps: f32,
    progress: &Progress,
) -> Result<Array2<f32>> {
    if steps <= 0.0 {
        return Ok(values);
    }
    let graph = Graph::averaging(adjacency, steps / steps.ceil(), &Device::Cpu)?;
    let mut values = to_tensor(values, &Device::Cpu)?;
    for _ in 0..steps.ceil() as usize {
        progress.check()?;
        values = graph.apply(&values, None)?;
    }
    to_array(&values)
}

/// The steps that suit `scores`: more where noise outweighs what neighbours share, and more where
/// what they share reaches far, so that little is lost by averaging.
pub(crate) fn needed_steps(scores: ArrayView2<f32>, adjacency: &Csr) -> f32 {
    let scores = scores.slice(s![.., ..scores.ncols().min(COMPONENTS)]);
    let centred = &scores - column_means(scores);
    // A measurement of the tissue, which should not change with the seed.
    let mut rng = stream(0, Purpose::Walks, 0);
    let (cells, mut ends) = (adjacency.rows(), [Vec::new(), Vec::new(), Vec::new()]);
    let mut onward = Vec::new();
    for start in (0..WALKS).map(|walk| walk * cells / WALKS) {
        // Each step leaves the neighbourhoods of the cells before the last, and so leads away.
        let mut path = vec![start];
        while path.len() < 4 {
            let (&last, earlier) = path.split_last().expect("a path has a start");
            let touches = |cell: usize, other: usize| {
                cell == other
                    || adjacency.row(cell).binary_search_by_key(&other, |edge| edge.index()).is_ok()
            };
            onward.clear();
            let others = adjacency.row(last).iter().map(|edge| edge.index());
            onward
                .extend(others.filter(|&other| !earlier.iter().any(|&cell| touches(cell, other))));
            let Some(&next) = onward.choose(&mut rng) else { break };
            path.push(next);
        }
        if let [own, near, _, far] = path[..] {
            ends.iter_mut().zip([own, near, far]).for_each(|(ends, cell)| ends.push(cell));
        }
    }
    if ends[0].is_empty() {
        return 1.0;
    }
    let starts = select(centred.view(), &ends[0]);
    let [own, near, far] = ends.map(|cells| {
        let covariance = product(starts.t(), select(centred.view(), &cells).view()).mapv(f64::from);
        &covariance + &covariance.t()
    });
    // Each direction counts by how much neighbours share in it.
    let [own, shared, far] = [&own, &near, &far].map(|covariance| (covariance * &near).sum());
    let noise = (own - shared) / shared;
    let reach = 2.0 / (shared / far.clamp(0.01 * shared, 0.99 * shared)).ln();
    let steps = STEPS_PER_NEED * (noise * reach) as f32;
    if steps.is_nan() { 1.0 } else { steps.clamp(0.0, MAX_STEPS) }
}
