//! The CPU product of a sparse expression matrix with a dense one.
//!
//! Every non-zero reads a whole dense row, so the speed is that of the cache holding those rows.
//! The entries are stored tile by tile, each tile spanning few enough columns for level 1.

use crate::math::parallel::{blocks, build_rows, runs, runs_mut};
use crate::math::sparse::{Csr, Entry};
use crate::{Progress, Result};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;
use std::ops::Range;

const MIN_TILE_COLUMNS: usize = 96;
/// Tiles widen on sparser data, to keep about this many entries in a run.
const RUN_LENGTH: usize = 14;
/// Vector registers that hold sums.
const REGISTERS: usize = 8;

/// One row's entries within one tile.
struct Run {
    row: u32,
    len: u32,
}

/// The rows of one task.
struct Band {
    runs: Vec<Run>,
    entries: Vec<Entry>,
}

pub(crate) struct Tiled {
    rows: usize,
    band_rows: usize,
    bands: Vec<Band>,
}

impl Tiled {
    pub fn new(matrix: &Csr, progress: &Progress) -> Result<Self> {
        let rows = matrix.rows();
        let tile_columns = (RUN_LENGTH * rows * matrix.columns / matrix.entries.len().max(1))
            .max(MIN_TILE_COLUMNS);
        // A row is summed in the same order whatever band it is in.
        let tasks = 4 * rayon::current_num_threads();
        let band_rows = rows.div_ceil(rows.div_ceil(512).next_multiple_of(tasks));
        let bands = blocks(rows, band_rows)
            .map(|rows| progress.check().map(|()| Band::new(matrix, rows, tile_columns)));
        Ok(Self { rows, band_rows, bands: bands.collect::<Result<_>>()? })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Both `dense` and the result are row-major and `width` wide.
    pub fn product(&self, dense: &[f32], width: usize) -> Vec<f32> {
        Arch::new().dispatch(Product { matrix: self, dense, width })
    }
}

impl Band {
    fn new(matrix: &Csr, rows: Range<usize>, tile_columns: usize) -> Self {
        let tile = |entry: &Entry| entry.column / tile_columns.min(u32::MAX as usize) as u32;
        let mut runs: Vec<(u32, usize, &[Entry])> = Vec::new();
        for (slot, row) in rows.clone().enumerate() {
            runs.extend(
                matrix
                    .row(row)
                    .chunk_by(|a, b| tile(a) == tile(b))
                    .map(|run| (tile(&run[0]), slot, run)),
            );
        }
        // Runs of one length follow each other, so the processor predicts where each ends.
        runs.sort_by_key(|&(tile, _, run)| (tile, run.len()));
        let mut entries = Vec::with_capacity(matrix.offsets[rows.end] - matrix.offsets[rows.start]);
        runs.iter().for_each(|run| entries.extend_from_slice(run.2));
        let runs = runs.iter().map(|&(_, row, run)| Run { row: row as u32, len: run.len() as u32 });
        Self { runs: runs.collect(), entries }
    }

    #[inline(always)]
    fn accumulate<S: Simd, const N: usize>(&self, simd: S, dense: &[f32], sums: &mut [f32]) {
        let dense = runs::<N, _>(S::as_simd_f32s(dense).0);
        let sums = runs_mut::<N, _>(S::as_mut_simd_f32s(sums).0);
        let mut rest = &self.entries[..];
        for run in &self.runs {
            let entries;
            (entries, rest) = rest.split_at(run.len as usize);
            let mut held = sums[run.row as usize];
            for entry in entries {
                let (value, terms) = (simd.splat_f32s(entry.value), &dense[entry.index()]);
                for (sum, &term) in held.iter_mut().zip(terms) {
                    *sum = simd.mul_add_e_f32s(value, term, *sum);
                }
            }
            sums[run.row as usize] = held;
        }
    }
}

/// Floats that start on a cache line.
struct Aligned {
    storage: Vec<f32>,
    range: Range<usize>,
}

impl Aligned {
    fn zeros(len: usize) -> Self {
        let storage = vec![0.0; len + 16];
        let start = storage.as_ptr().align_offset(64);
        Self { storage, range: start..start + len }
    }

    fn values(&mut self) -> &mut [f32] {
        &mut self.storage[self.range.clone()]
    }
}

struct Product<'a> {
    matrix: &'a Tiled,
    dense: &'a [f32],
    width: usize,
}

impl WithSimd for Product<'_> {
    type Output = Vec<f32>;

    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let Self { matrix, dense, width } = self;
        let vectors = width.div_ceil(S::F32_LANES);
        let span = vectors.div_ceil(vectors.div_ceil(REGISTERS)) * S::F32_LANES;
        // The dense matrix is copied as strips of columns, padded to whole vectors.
        let strips = (0..width).step_by(span).map(|first| {
            let columns = first..width.min(first + span);
            let padded = columns.len().next_multiple_of(S::F32_LANES);
            let mut strip = Aligned::zeros(dense.len() / width * padded);
            let rows = strip
                .values()
                .par_chunks_mut(padded)
                .zip(dense.par_chunks(width))
                .with_min_len(512);
            rows.for_each(|(to, from)| to[..columns.len()].copy_from_slice(&from[columns.clone()]));
            (columns, padded, strip)
        });
        let strips: Vec<_> = strips.collect();
        let fill = |rows: Range<usize>, out: &mut [f32]| {
            let band = &matrix.bands[rows.start / matrix.band_rows];
            for (columns, padded, strip) in &strips {
                let mut sums = Aligned::zeros(rows.len() * padded);
                let (strip, sums) = (&strip.storage[strip.range.clone()], sums.values());
                simd.vectorize(
                    #[inline(always)]
                    || match padded / S::F32_LANES {
                        1 => band.accumulate::<S, 1>(simd, strip, sums),
                        2 => band.accumulate::<S, 2>(simd, strip, sums),
                        3 => band.accumulate::<S, 3>(simd, strip, sums),
                        4 => band.accumulate::<S, 4>(simd, strip, sums),
                        5 => band.accumulate::<S, 5>(simd, strip, sums),
                        6 => band.accumulate::<S, 6>(simd, strip, sums),
                        7 => band.accumulate::<S, 7>(simd, strip, sums),
                        _ => band.accumulate::<S, REGISTERS>(simd, strip, sums),
                    },
                );
                for (to, from) in out.chunks_exact_mut(width).zip(sums.chunks_exact(*padded)) {
                    to[columns.clone()].copy_from_slice(&from[..columns.len()]);
                }
            }
        };
        build_rows((matrix.rows, width), matrix.band_rows, fill).0
    }
}
