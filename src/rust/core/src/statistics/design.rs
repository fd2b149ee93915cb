//! Where the tested cells lie, and which samples measured each gene.

use crate::math::order::{groups, label_count};
use ndarray::ArrayView2;
use rayon::prelude::*;

/// A sample is cut into this many strips, and each strip into as many tiles. With more, patterns
/// that span a sixteenth of a section would reach across tiles, and pass for evidence.
const TILES_ACROSS: usize = 4;

pub struct Design {
    /// Of each selected cell.
    pub(super) samples: Vec<usize>,
    /// Each cell's tile within its sample. Without positions, a sample is one tile.
    pub(super) tiles: Vec<usize>,
    pub(super) tiles_per_sample: usize,
    /// For each selected gene, the samples that did not measure it. They have no count of it.
    pub(super) unmeasured: Vec<Vec<usize>>,
}

impl Design {
    /// Three-dimensional tissue is cut as seen from above.
    pub fn new(
        samples: Vec<usize>,
        coordinates: Option<ArrayView2<f64>>,
        unmeasured: Vec<Vec<usize>>,
    ) -> Self {
        let mut tiles = vec![0; samples.len()];
        let Some(coordinates) = coordinates else {
            return Self { samples, tiles, tiles_per_sample: 1, unmeasured };
        };
        for sample in groups(&samples) {
            let strips = equal_parts(&sample, coordinates, [0, 1]);
            let parts = strips.iter().flat_map(|strip| equal_parts(strip, coordinates, [1, 0]));
            for (tile, cells) in parts.enumerate() {
                cells.into_iter().for_each(|cell| tiles[cell] = tile);
            }
        }
        Self { samples, tiles, tiles_per_sample: TILES_ACROSS * TILES_ACROSS, unmeasured }
    }

    pub(super) fn sample_count(&self) -> usize {
        let unmeasured = self.unmeasured.iter().map(|samples| label_count(samples));
        unmeasured.fold(label_count(&self.samples), usize::max)
    }
}

/// `cells` in parts of equal size along the first of the `axes`. The second breaks ties.
fn equal_parts(cells: &[usize], coordinates: ArrayView2<f64>, axes: [usize; 2]) -> Vec<Vec<usize>> {
    let place = |&cell: &usize| (axes.map(|axis| coordinates[[cell, axis]]), cell);
    let mut placed: Vec<([f64; 2], usize)> = cells.iter().map(place).collect();
    placed.par_sort_unstable_by(|a, b| a.partial_cmp(b).expect("coordinates are finite"));
    let parts = placed.chunks(cells.len().div_ceil(TILES_ACROSS));
    parts.map(|part| part.iter().map(|placed| placed.1).collect()).collect()
}
