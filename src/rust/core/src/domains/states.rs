//! Cell states: each cell's own, unsmoothed expression, reduced to a few codes.
//!
//! A domain is taken to be a mixture of states. Unlike smoothed values, states show no false rim
//! between two domains, and no one cell can weigh more than a few others.

use crate::math::dense::{matrix, select};
use crate::math::distance::Panels;
use crate::math::kmeans::{Points, assign};
use crate::math::parallel::{blocks, sum_in_order};
use crate::math::random::{Purpose, stream, subset};
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2, s};
use rayon::prelude::*;

/// Codebooks: separate k-means, whose evidence is averaged. Six codes of five bits each are what
/// fits one of R's integers.
pub(super) const BOOKS: usize = 6;
const BITS: usize = 5;
const CODES: usize = 1 << BITS;
/// With fewer cells, how a code is shared among the domains is mostly chance.
const CELLS_PER_CODE: usize = 20;
/// One cell's later components are mostly noise.
const DIMS: usize = 20;
/// About 300 for each code.
const FITTED_CELLS: usize = 10_000;

/// The packed codes of each row of `scores`, whose leading columns matter most.
pub(crate) fn of(scores: ArrayView2<f32>, seed: i32, progress: &Progress) -> Result<Vec<u32>> {
    let scores = scores.slice(s![.., ..scores.ncols().min(DIMS)]);
    let rows = subset(scores.nrows(), FITTED_CELLS, &mut stream(seed, Purpose::States, 0));
    let subsample = select(scores, &rows);
    let (fitted, all) = (Points::new(subsample.view()), Panels::new(scores));
    let count = (rows.len() / CELLS_PER_CODE).clamp(2, CODES);
    let books = (1..BOOKS + 1).into_par_iter().map(|book| {
        let mut rng = stream(seed, Purpose::States, book);
        Ok(fitted.kmeans(count, 8, &mut rng, progress)?.centres)
    });
    let mut states = vec![0; scores.nrows()];
    for centres in books.collect::<Result<Vec<_>>>()? {
        let codes = assign(&all, centres.view(), progress)?.labels;
        states
            .iter_mut()
            .zip(codes)
            .for_each(|(state, code)| *state = *state << BITS | code as u32);
    }
    Ok(states)
}

/// A cell's rows in a table of states.
#[inline(always)]
pub(super) fn rows(state: u32) -> impl Iterator<Item = usize> {
    (0..BOOKS).map(move |book| book * CODES + (state as usize >> (book * BITS)) % CODES)
}

/// States x groups: how many cells of each group have a code. `memberships` is cells x groups.
pub(super) fn table(states: &[u32], memberships: ArrayView2<f32>) -> Array2<f64> {
    let groups = memberships.ncols();
    let parts = blocks(states.len(), states.len().div_ceil(64).max(32_768)).map(|cells| {
        let mut counts = vec![0.0; BOOKS * CODES * groups];
        for cell in cells {
            let shares = crate::math::distance::point(memberships, cell);
            for row in rows(states[cell]) {
                let counts = counts[row * groups..].iter_mut();
                counts.zip(shares).for_each(|(count, &share)| *count += f64::from(share));
            }
        }
        counts
    });
    matrix((BOOKS * CODES, groups), sum_in_order(parts.collect()))
}
