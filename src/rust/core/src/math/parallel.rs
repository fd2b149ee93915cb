//! Parallel loops whose results do not depend on the number of threads.
//!
//! Work is cut into blocks whose size follows from the data alone, and the blocks' results are
//! combined in order.

use crate::{Error, Result};
use bytemuck::Pod;
use rayon::prelude::*;
use std::mem::MaybeUninit;
use std::ops::{AddAssign, Range};

/// Runs `work` on a pool of its own, whose threads have ended on return: a later fork is safe.
pub fn with_threads<T: Send>(
    threads: Option<usize>,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads.unwrap_or(0))
        .build_scoped(|thread| thread.run(), |pool| pool.install(work))
        .map_err(|error| {
            let cause = format!("Could not start the worker threads: {error}.");
            Error::input(cause, "Lower `threads`.")
        })?
}

/// Runs `work` compiled for the widest SIMD of this processor. Mark the closure `inline(always)`.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// Short rows are padded to runs of this many values, which SIMD adds without a remainder.
pub(crate) const LANES: usize = 8;

#[inline(always)]
pub(crate) fn add_scaled(sums: &mut [[f32; LANES]], weight: f32, terms: &[[f32; LANES]]) {
    for (sums, &terms) in sums.iter_mut().zip(terms) {
        let before = *sums;
        *sums = std::array::from_fn(|lane| before[lane] + weight * terms[lane]);
        // Keeps the compiler from vectorising across runs, of which there are too few.
        std::hint::black_box(());
    }
}

/// The rows of a block that outweighs its scheduling and still fits the cache.
pub(crate) fn block_rows(width: usize) -> usize {
    (16_384 / width.max(1)).max(1)
}

pub(crate) fn blocks(
    len: usize,
    block: usize,
) -> impl IndexedParallelIterator<Item = Range<usize>> {
    (0..len.div_ceil(block))
        .into_par_iter()
        .map(move |index| index * block..len.min((index + 1) * block))
}

/// Builds a row-major matrix: `fill` gets a range of rows and their zeroed storage.
pub(crate) fn build_rows<R: Send>(
    (rows, width): (usize, usize),
    block: usize,
    fill: impl Fn(Range<usize>, &mut [f32]) -> R + Sync,
) -> (Vec<f32>, Vec<R>) {
    let len = rows * width;
    let mut values = Vec::<f32>::with_capacity(len);
    // Each task zeroes its own block, which then sits in that core's cache.
    let results = values.spare_capacity_mut()[..len]
        .par_chunks_mut(block * width)
        .zip(blocks(rows, block))
        .map(|(storage, range)| {
            storage.fill(MaybeUninit::new(0.0));
            // SAFETY: every element was just written, and the two element types share a layout.
            let storage = unsafe { &mut *(std::ptr::from_mut(storage) as *mut [f32]) };
            vectorised(
                #[inline(always)]
                || fill(range, storage),
            )
        })
        .collect();
    // SAFETY: the chunks above cover all `len` elements.
    unsafe { values.set_len(len) };
    (values, results)
}

/// Adds equally long vectors, in order.
pub(crate) fn sum_in_order<T: Copy + AddAssign>(parts: Vec<Vec<T>>) -> Vec<T> {
    let add = |mut total: Vec<T>, part: Vec<T>| {
        total.iter_mut().zip(part).for_each(|(sum, term)| *sum += term);
        total
    };
    parts.into_iter().reduce(add).unwrap_or_default()
}

/// The whole runs of `N` values. From Rust 1.88, this is `as_chunks`.
#[inline(always)]
pub(crate) fn runs<const N: usize, T: Pod>(values: &[T]) -> &[[T; N]] {
    bytemuck::cast_slice(&values[..values.len() / N * N])
}

#[inline(always)]
pub(crate) fn runs_mut<const N: usize, T: Pod>(values: &mut [T]) -> &mut [[T; N]] {
    let whole = values.len() / N * N;
    bytemuck::cast_slice_mut(&mut values[..whole])
}
