//! The product of a weighted graph, which has few entries in a row, with a dense matrix.

use crate::math::parallel::{block_rows, build_rows};
use crate::math::sparse::{Csr, Entry};

/// `weights * values`, with `bias` added to each row. `values` and the result are row-major, and as
/// wide as `bias`.
pub(crate) fn propagate(weights: &Csr, values: &[f32], bias: &[f32]) -> Vec<f32> {
    let width = bias.len();
    let (product, _) = build_rows(
        (weights.rows(), width),
        block_rows(width),
        #[inline(always)]
        |rows, out| {
            for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
                match width {
                    0..8 => weighted_sum::<1>(weights.row(row), values, bias, out),
                    8..56 => weighted_sum::<8>(weights.row(row), values, bias, out),
                    56..=112 => weighted_sum::<56>(weights.row(row), values, bias, out),
                    _ => weighted_sum::<64>(weights.row(row), values, bias, out),
                }
            }
        },
    );
    product
}

/// Sums `SPAN` columns at a time in registers. The last span overlaps the one before it.
#[inline(always)]
fn weighted_sum<const SPAN: usize>(edges: &[Entry], x: &[f32], start: &[f32], out: &mut [f32]) {
    let width = out.len();
    for first in (0..width).step_by(SPAN) {
        let first = first.min(width - SPAN);
        let mut sums = [0.0; SPAN];
        sums.copy_from_slice(&start[first..][..SPAN]);
        for edge in edges {
            let terms = &x[edge.index() * width + first..][..SPAN];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += edge.value * term);
        }
        out[first..][..SPAN].copy_from_slice(&sums);
    }
}
