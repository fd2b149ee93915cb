//! Cell states: each cell's own, unsmoothed expression, reduced to a few codes.
//!
//! A domain is taken to be a mixture of states. Unlike smoothed values, states show no false rim
//! between two domains, and no one cell can weigh more than a few others.

use crate::math::dense::{matrix, select};
use crate::math::distance::{Panels, point};
use crate::math::kmeans::{Points, assign};
use crate::math::outliers::{Blends, unusual_rows};
use crate::math::parallel::{LANES, add_scaled, blocks, sum_in_order, vectorised};
use crate::math::pca;
use crate::math::random::{Purpose, stream, subset};
use crate::space::smoothing::smooth;
use crate::space::{Tiles, Tiling, Tissue};
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2, s};
use rayon::prelude::*;
use std::ops::Range;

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

/// Steps of smoothing that tell what neighbours share from what they do not.
const SMOOTHING: usize = 2;
/// An axis is weighted by this power of the share of its deviation that smoothing leaves.
const EMPHASIS: f32 = 1.5;

/// The same, with half of the books along the axes that vary most in space. Cell types that are mixed
/// alike everywhere would otherwise take up most codes. `scores` are in the layout's order.
pub(crate) fn in_tissue(
    scores: ArrayView2<f32>,
    tissue: &Tissue,
    seed: i32,
    progress: &Progress,
) -> Result<Vec<u32>> {
    let tiling = Tiling { budget: FITTED_CELLS, cells_per_tile: 64, border: SMOOTHING };
    let tiles = Tiles::sample(tissue, tiling, Vec::new(), &mut stream(seed, Purpose::Tiles, 2));
    let own = select(scores, &tiles.cells);
    let smoothed = smooth(own.clone(), &tiles.adjacency, SMOOTHING as f32, progress)?;
    let pca::Components { mut projection, scores: shared } =
        pca::of_dense(select(smoothed.view(), &tiles.core), DIMS)?;
    let whole = pca::column_deviations(projection.project(own.view()).view()) + 1e-9;
    projection.axes *= &(pca::column_deviations(shared.view()) / whole)
        .mapv(|share| share.min(1.0).powf(EMPHASIS));
    let plain = codes(scores, 1..BOOKS / 2 + 1, seed, progress)?;
    let spatial =
        codes(projection.project(scores).view(), BOOKS / 2 + 1..BOOKS + 1, seed, progress)?;
    Ok(plain
        .into_iter()
        .zip(spatial)
        .map(|(plain, spatial)| plain << (BITS * BOOKS / 2) | spatial)
        .collect())
}

/// The packed codes of each row of `scores`, whose leading columns matter most.
pub(crate) fn of(scores: ArrayView2<f32>, seed: i32, progress: &Progress) -> Result<Vec<u32>> {
    codes(scores, 1..BOOKS + 1, seed, progress)
}

fn codes(
    scores: ArrayView2<f32>,
    books: Range<usize>,
    seed: i32,
    progress: &Progress,
) -> Result<Vec<u32>> {
    let scores = scores.slice(s![.., ..scores.ncols().min(DIMS)]);
    let mut rows = subset(scores.nrows(), FITTED_CELLS, &mut stream(seed, Purpose::States, 0));
    if rows.len() < scores.nrows() {
        rows.extend(unusual_rows(scores, FITTED_CELLS / 50, Blends::AreUnusual, seed, progress)?);
    }
    let subsample = select(scores, &rows);
    let (fitted, all) = (Points::new(subsample.view()), Panels::new(scores));
    let count = (rows.len() / CELLS_PER_CODE).clamp(2, CODES);
    let books = books.into_par_iter().map(|book| {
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
    let (groups, width) = (memberships.ncols(), memberships.ncols().div_ceil(LANES));
    let parts = blocks(states.len(), states.len().div_ceil(256).max(4096)).map(|cells| {
        let mut counts = vec![[0.0_f32; LANES]; BOOKS * CODES * width];
        let mut shares = vec![[0.0_f32; LANES]; width];
        vectorised(
            #[inline(always)]
            || {
                for cell in cells {
                    shares.as_flattened_mut()[..groups].copy_from_slice(point(memberships, cell));
                    for row in rows(states[cell]) {
                        add_scaled(&mut counts[row * width..][..width], 1.0, &shares);
                    }
                }
            },
        );
        counts.as_flattened().iter().copied().map(f64::from).collect()
    });
    let padded = matrix((BOOKS * CODES, width * LANES), sum_in_order(parts.collect()));
    padded.slice(s![.., ..groups]).to_owned()
}
