//! The edges of the neighbour graph between groups of cells, from which PAGA follows.

use crate::math::neighbours::{Effort, Index, Neighbours};
use crate::math::order::pick;
use crate::{Progress, Result};
use ndarray::Array2;

/// Entry `(i, j)` counts the edges from a cell of group `i` to one of its nearest cells in group
/// `j`. As in scanpy, `k` counts the cell itself. `points` is row-major, with two rows or more.
pub fn edge_counts(
    points: Array2<f32>,
    labels: &[usize],
    groups: usize,
    k: usize,
    seed: i32,
    progress: &Progress,
) -> Result<Array2<f64>> {
    progress.begin("Finding neighbours")?;
    let index = Index::new(points, Effort::default(), seed, progress)?;
    let neighbours = Neighbours::find(&index, k, progress)?;
    let (labels, mut edges) = (pick(labels, &index.order), Array2::zeros((groups, groups)));
    for (cell, &group) in labels.iter().enumerate() {
        neighbours
            .of(cell, k)
            .iter()
            .for_each(|other| edges[[group, labels[other.index()]]] += 1.0);
    }
    Ok(edges)
}
