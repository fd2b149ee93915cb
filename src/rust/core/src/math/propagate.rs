//! The product of a weighted graph, or of any sparse matrix that is used once, with a dense matrix.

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
                let edges = weights.row(row);
                match width {
                    0..8 => weighted_sum::<1, 4>(edges, values, bias, out),
                    8..=16 => weighted_sum::<8, 2>(edges, values, bias, out),
                    17..=32 => weighted_sum::<16, 2>(edges, values, bias, out),
                    _ => weighted_sum::<16, 4>(edges, values, bias, out),
                }
            }
        },
    );
    product
}

/// Sums `SPANS` spans of `LANES` columns at a time in registers. The last spans overlap.
#[inline(always)]
fn weighted_sum<const LANES: usize, const SPANS: usize>(
    edges: &[Entry],
    x: &[f32],
    start: &[f32],
    out: &mut [f32],
) {
    let width = out.len();
    for first in (0..width).step_by(LANES * SPANS) {
        let (mut firsts, mut sums) = ([0; SPANS], [[0.0; LANES]; SPANS]);
        for span in 0..SPANS {
            firsts[span] = (first + span * LANES).min(width - LANES);
            sums[span].copy_from_slice(&start[firsts[span]..][..LANES]);
        }
        for edge in edges {
            let row = &x[edge.index() * width..][..width];
            for span in 0..SPANS {
                let terms = &row[firsts[span]..][..LANES];
                sums[span].iter_mut().zip(terms).for_each(|(sum, term)| *sum += edge.value * term);
            }
        }
        for span in 0..SPANS {
            out[firsts[span]..][..LANES].copy_from_slice(&sums[span]);
        }
    }
}
