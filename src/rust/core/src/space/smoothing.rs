//! Averaging over spatial neighbours, and how much of it a tissue needs.

use crate::math::dense::{matrix, product, select};
use crate::math::parallel::blocks;
use crate::math::pca::column_means;
use crate::math::propagate::propagate;
use crate::math::random::{Purpose, stream};
use crate::math::sparse::{Csr, Entry};
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2, s};
use rand::seq::IndexedRandom;
use rayon::prelude::*;
use std::ops::Range;

/// The need grows without bound as the signal fades. This many steps reach about four edges.
const MAX_STEPS: f32 = 16.0;
/// Steps for each unit of noise-to-signal ratio times reach, in edges. Tuned on labelled sections.
const STEPS_PER_NEED: f32 = 0.6;
/// Components in which the signal is measured; later ones add more noise than signal.
const COMPONENTS: usize = 30;
/// Walks over which it is measured: about one from each cell of a full learning set.
const WALKS: usize = 32_768;
const WALKS_PER_TASK: usize = 2048;

/// Moves a cell a share `step` of the way to the mean of its neighbourhood. Metropolis weights make
/// the rows sum to one, so that a cell's number of neighbours leaves no trace.
pub(crate) fn averaging_weights(adjacency: &Csr, step: f32) -> Csr {
    let mut matrix = Csr::empty(adjacency.columns);
    matrix.entries.reserve_exact(adjacency.entries.len() + adjacency.rows());
    for (cell, row) in adjacency.iter().enumerate() {
        let weights = row.iter().map(|edge| {
            let crowd = 1 + row.len().max(adjacency.row(edge.index()).len());
            Entry::new(edge.index(), step / crowd as f32)
        });
        let own = 1.0 - weights.clone().map(|edge| edge.value).sum::<f32>();
        matrix.push_row(weights.chain([Entry::new(cell, own)]));
    }
    matrix
}

/// The row-major `values` after some steps of averaging, which need not be a whole number.
pub(crate) fn smooth(
    mut values: Array2<f32>,
    adjacency: &Csr,
    steps: f32,
    progress: &Progress,
) -> Result<Array2<f32>> {
    if steps <= 0.0 {
        return Ok(values);
    }
    let weights = averaging_weights(adjacency, steps / steps.ceil());
    let no_bias = vec![0.0; values.ncols()];
    for _ in 0..steps.ceil() as usize {
        progress.check()?;
        let averaged = propagate(&weights, values.as_slice().expect("row-major"), &no_bias);
        values = matrix(values.dim(), averaged);
    }
    Ok(values)
}

/// The steps that suit `scores`: more where noise outweighs what neighbours share, and more where
/// what they share reaches far, so that little is lost by averaging.
pub(crate) fn needed_steps(scores: ArrayView2<f32>, adjacency: &Csr) -> f32 {
    let scores = scores.slice(s![.., ..scores.ncols().min(COMPONENTS)]);
    let centred = &scores - column_means(scores);
    let walks = blocks(WALKS, WALKS_PER_TASK).flat_map_iter(|walks| walk_ends(adjacency, walks));
    let walks: Vec<[usize; 3]> = walks.collect();
    let ends = [0, 1, 2].map(|end| Vec::from_iter(walks.iter().map(|walk| walk[end])));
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

/// The cells 0, 1 and 3 edges along some of the random `walks`.
fn walk_ends(adjacency: &Csr, walks: Range<usize>) -> Vec<[usize; 3]> {
    // A measurement of the tissue, which should not change with the seed.
    let mut rng = stream(0, Purpose::Walks, walks.start);
    let (cells, mut ends) = (adjacency.rows(), Vec::new());
    let (mut path, mut onward) = (Vec::new(), Vec::new());
    for start in walks.map(|walk| walk * cells / WALKS) {
        // Each step leaves the neighbourhoods of the cells before the last, and so leads away.
        path.clear();
        path.push(start);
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
            ends.push([own, near, far]);
        }
    }
    ends
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, grid, uniform};

    #[test]
    fn smoothing_is_a_power_of_the_metropolis_matrix() {
        let adjacency = grid(9).adjacency;
        let edges = adjacency.to_dense();
        let degrees = edges.sum_axis(ndarray::Axis(1));
        // 2.4 steps are three of 0.8 each.
        let mut step = Array2::from_shape_fn(edges.dim(), |(a, b)| {
            0.8 * edges[[a, b]] / (1.0 + degrees[a].max(degrees[b]))
        });
        (0..81).for_each(|cell| step[[cell, cell]] = 1.0 - step.row(cell).sum());
        for width in [3, 20, 60, 130] {
            let values = uniform((81, width), 1);
            let expected = step.dot(&step).dot(&step).dot(&values);
            let found = smooth(values, &adjacency, 2.4, &Progress::default()).unwrap();
            assert_close(&found, &expected, 1e-5, "smoothed values");
        }
    }

    #[test]
    fn more_noise_and_broader_patterns_need_more_steps() {
        let tissue = grid(60);
        let positions = tissue.layout.unit_positions();
        let steps = |waves: f32, noise: f32| {
            let pattern = Array2::from_shape_fn((3600, 2), |(cell, axis)| {
                (std::f32::consts::TAU * waves * positions[cell][axis]).sin()
            });
            needed_steps((pattern + uniform((3600, 2), 1) * noise).view(), &tissue.adjacency)
        };
        assert!(steps(5.0, 0.1) < 0.5);
        assert!(steps(5.0, 2.0) > 2.0 * steps(5.0, 1.0));
        assert!(steps(2.0, 1.0) > 2.0 * steps(5.0, 1.0));
        assert_eq!(steps(1.0, 5.0), MAX_STEPS);
    }
}
