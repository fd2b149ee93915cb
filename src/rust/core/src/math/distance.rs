//! Distances from one point to many, by direct differences.
//!
//! The usual matrix-product form cancels for close points, which are the ones that matter. With
//! the points stored by dimension, differences run at much the same speed.

use ndarray::ArrayView2;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;
use std::ops::Range;

/// Points in a panel.
pub(crate) const PANEL: usize = 64;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lane([f32; PANEL]);

pub(crate) struct Panels {
    dims: usize,
    len: usize,
    /// One lane per panel and dimension.
    lanes: Vec<Lane>,
}

impl Panels {
    pub fn new(points: ArrayView2<f32>) -> Self {
        Self::of_rows(points, 0..points.nrows())
    }

    pub fn of_rows(points: ArrayView2<f32>, rows: impl ExactSizeIterator<Item = usize>) -> Self {
        let (dims, rows) = (points.ncols(), Vec::from_iter(rows));
        let lanes =
            (0..rows.len().div_ceil(PANEL) * dims).into_par_iter().with_min_len(512).map(|index| {
                let (mut lane, column) = ([0.0; PANEL], points.column(index % dims));
                let members = &rows[index / dims * PANEL..];
                lane.iter_mut().zip(members).for_each(|(value, &row)| *value = column[row]);
                Lane(lane)
            });
        Self { dims, len: rows.len(), lanes: lanes.collect() }
    }

    pub fn count(&self) -> usize {
        self.len.div_ceil(PANEL)
    }

    /// Writes the squared distances from `query` to one panel's points, and returns them.
    #[inline(always)]
    pub fn to_panel<'a>(
        &self,
        query: &[f32],
        panel: usize,
        out: &'a mut [f32; PANEL],
    ) -> &'a [f32] {
        let lanes = &self.lanes[panel * self.dims..][..self.dims];
        Arch::new().dispatch(SquaredDistances { lanes, query, out });
        &out[..PANEL.min(self.len - panel * PANEL)]
    }

    /// Replaces `out` by the squared distances from `query` to a range of the points.
    #[inline(always)]
    pub fn to_range(&self, query: &[f32], range: Range<usize>, out: &mut Vec<f32>) {
        let mut scratch = [0.0; PANEL];
        out.clear();
        for panel in range.start / PANEL..range.end.div_ceil(PANEL) {
            let first = panel * PANEL;
            let wanted = range.start.saturating_sub(first)..PANEL.min(range.end - first);
            out.extend_from_slice(&self.to_panel(query, panel, &mut scratch)[wanted]);
        }
    }

    #[inline(always)]
    pub fn to_all(&self, query: &[f32], out: &mut Vec<f32>) {
        self.to_range(query, 0..self.len, out);
    }
}

/// One row of a row-major matrix.
#[inline(always)]
pub(crate) fn point<'a>(points: ArrayView2<'a, f32>, row: usize) -> &'a [f32] {
    let row = points.index_axis_move(ndarray::Axis(0), row);
    row.to_slice().expect("points are stored by row")
}

struct SquaredDistances<'a> {
    lanes: &'a [Lane],
    query: &'a [f32],
    out: &'a mut [f32; PANEL],
}

impl WithSimd for SquaredDistances<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let registers = (PANEL / S::F32_LANES).min(8);
        let out = S::as_mut_simd_f32s(self.out).0;
        for (part, out) in out.chunks_exact_mut(registers).enumerate() {
            let mut sums = [simd.splat_f32s(0.0); 8];
            for (lane, &coordinate) in self.lanes.iter().zip(self.query) {
                let others = &S::as_simd_f32s(&lane.0).0[part * registers..][..registers];
                let coordinate = simd.splat_f32s(coordinate);
                for (sum, &other) in sums.iter_mut().zip(others) {
                    let gap = simd.sub_f32s(coordinate, other);
                    *sum = simd.mul_add_e_f32s(gap, gap, *sum);
                }
            }
            out.copy_from_slice(&sums[..registers]);
        }
    }
}
