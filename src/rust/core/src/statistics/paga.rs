//! The edges of the neighbour graph between groups of cells, from which PAGA follows.

use crate::math::neighbours::{Effort, Index};
use crate::math::order::{groups, pick};
use crate::math::random::{Purpose, stream, subset};
use crate::{Progress, Result};
use ndarray::Array2;

/// Edges are followed from about this many cells, shared equally among the groups, and scaled to the
/// rest. Their ends are sought among all cells.
const MAX_STARTS: usize = 40_000;

/// Entry `(i, j)` counts the edges from a cell of group `i` to one of its nearest cells in group
/// `j`. As in scanpy, `k` counts the cell itself. `points` is row-major, with two rows or more.
pub fn edge_counts(
    points: Array2<f32>,
    labels: &[usize],
    count: usize,
    k: usize,
    seed: i32,
    progress: &Progress,
) -> Result<Array2<f64>> {
    progress.begin("Finding neighbours")?;
    let index = Index::new(points, Effort::default(), seed, progress)?;
    let labels = pick(labels, &index.order);
    let (members, mut rng) = (groups(&labels), stream(seed, Purpose::Landmarks, 1));
    let quota = if labels.len() > MAX_STARTS { MAX_STARTS / members.len() } else { usize::MAX };
    let (mut starts, mut weights) = (Vec::new(), vec![0.0; count]);
    for cells in &members {
        starts.extend(pick(cells, &subset(cells.len(), quota, &mut rng)));
        weights[labels[cells[0]]] = cells.len() as f64 / cells.len().min(quota) as f64;
    }
    starts.sort_unstable();
    let neighbours = index.nearest_of(&starts, k.min(labels.len()) - 1, progress)?;
    let mut edges = Array2::zeros((count, count));
    for (start, other) in neighbours.pairs() {
        let group = labels[starts[start]];
        edges[[group, labels[other.index()]]] += weights[group];
    }
    Ok(edges.mapv(f64::round))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

    #[test]
    fn edges_from_some_cells_stand_for_those_from_all() {
        let cells = 3 * MAX_STARTS;
        let points = uniform((cells, 2), 1);
        let labels: Vec<usize> =
            points.column(0).iter().map(|&x| usize::from(x > 0.0) + usize::from(x > 0.9)).collect();
        let edges = edge_counts(points, &labels, 3, 50, 1, &Progress::default()).unwrap();
        for (row, members) in edges.rows().into_iter().zip(groups(&labels)) {
            assert!((row.sum() - 49.0 * members.len() as f64).abs() < 2.0);
        }
        // Among cells at random, a straight border of length 2 is crossed by (4 / 3) density^2 radius^3 edges.
        let density = cells as f64 / 4.0;
        let expected =
            4.0 / 3.0 * density.powi(2) * (50.0 / density / std::f64::consts::PI).powf(1.5);
        for found in [edges[[0, 1]], edges[[1, 0]], edges[[1, 2]], edges[[2, 1]]] {
            assert!((found / expected - 1.0).abs() < 0.2, "{found} edges, not {expected}");
        }
        assert_eq!(edges[[0, 2]], 0.0);
    }
}
