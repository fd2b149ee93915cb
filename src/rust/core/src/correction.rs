//! Batch effects, removed as one shift of each batch's principal components.
//!
//! Matching the batches' means would also even out what they really differ in. So each batch is
//! summarised by anchors, its kinds of neighbourhood, and is shifted until those lie on the
//! anchors of the batches before it. An anchor without a counterpart has almost no say.

use crate::dense::select;
use crate::distance::Panels;
use crate::kmeans::{assign, lloyd};
use crate::order::{group_sizes, groups, median, pick};
use crate::random::{Purpose, stream, subset};
use crate::space::Patch;
use crate::space::smoothing::smooth;
use crate::sparse::Csr;
use crate::{Progress, Result};
use ndarray::{Array1, Array2, Axis, concatenate};
use rayon::prelude::*;

const MAX_ANCHORS: usize = 48;
const CELLS_PER_ANCHOR: usize = 25;
/// A batch's anchors come from about this many cells, in runs of `RUN`.
const CELLS: usize = 6000;
const RUN: usize = 24;
const SMOOTHING: usize = 3;
const ROUNDS: usize = 40;
/// A shift is taken whole where the anchors' squared distance from the reference is under the
/// first share of their own variance, and not at all above the second.
const MISFIT: (f32, f32) = (0.6, 0.95);

struct Anchors {
    centres: Array2<f32>,
    sizes: Vec<usize>,
}

/// Shifts `scores` onto the `reference` anchors, or else onto its largest batch. Gives the
/// anchors of all the batches together.
pub(crate) fn align(
    scores: &mut Array2<f32>,
    (adjacency, batch_of): (&Csr, &[usize]),
    reference: Option<Array2<f32>>,
    seed: i32,
    progress: &Progress,
) -> Result<Array2<f32>> {
    progress.begin("Aligning batches")?;
    let mut batches = groups(batch_of);
    batches.sort_by_key(|cells| std::cmp::Reverse(cells.len()));
    let summaries =
        batches.par_iter().map(|cells| anchors(scores, adjacency, cells, seed, progress));
    let summaries: Vec<Anchors> = summaries.collect::<Result<_>>()?;
    let (is_growing, first) = (reference.is_none(), usize::from(reference.is_none()));
    let mut reference = reference.unwrap_or_else(|| summaries[0].centres.clone());
    for (cells, own) in batches.iter().zip(&summaries).skip(first) {
        let (shift, unmatched) = shift_onto(own, &reference, progress)?;
        cells.iter().for_each(|&cell| scores.row_mut(cell).scaled_add(1.0, &shift));
        if is_growing {
            reference =
                concatenate![Axis(0), reference, own.centres.select(Axis(0), &unmatched) + shift];
        }
    }
    Ok(reference)
}

fn anchors(
    scores: &Array2<f32>,
    adjacency: &Csr,
    cells: &[usize],
    seed: i32,
    progress: &Progress,
) -> Result<Anchors> {
    let mut rng = stream(seed, Purpose::Anchors, 0);
    let runs: Vec<&[usize]> = cells.chunks(RUN).collect();
    let core = pick(&runs, &subset(runs.len(), CELLS / RUN, &mut rng)).concat();
    let patch = Patch::around(adjacency, core, SMOOTHING);
    let smoothed =
        smooth(select(scores.view(), &patch.cells), &patch.adjacency, SMOOTHING as f32, progress)?;
    let points = select(smoothed.view(), &patch.core);
    let count = (points.nrows() / CELLS_PER_ANCHOR).clamp(1, MAX_ANCHORS);
    let (centres, found) =
        lloyd((points.view(), &Panels::new(points.view())), count, 10, &mut rng, progress)?;
    let sizes = group_sizes(&found.labels);
    let used: Vec<usize> = (0..sizes.len()).filter(|&anchor| sizes[anchor] > 0).collect();
    Ok(Anchors { centres: centres.select(Axis(0), &used), sizes: pick(&sizes, &used) })
}

/// Iterated closest points, with Geman and McClure's weights. Also gives the anchors left far off.
fn shift_onto(
    own: &Anchors,
    reference: &Array2<f32>,
    progress: &Progress,
) -> Result<(Array1<f32>, Vec<usize>)> {
    let (mut shift, mut gaps, mut typical) = (Array1::zeros(reference.ncols()), Vec::new(), 0.0);
    for _ in 0..ROUNDS {
        let moved = &own.centres + &shift;
        let nearest = assign(&Panels::new(moved.view()), reference.view(), progress)?;
        let squares = nearest.squared_distances.iter().map(|&square| f64::from(square));
        typical = median(squares.clone()).unwrap_or(0.0).max(1e-20);
        gaps = squares.map(|square| (square / typical) as f32).collect();
        let weight = |(gap, &size): (&f32, &usize)| size as f32 / (1.0 + gap).powi(2);
        let weights: Array1<f32> = gaps.iter().zip(&own.sizes).map(weight).collect();
        shift +=
            &(weights.dot(&(reference.select(Axis(0), &nearest.labels) - moved)) / weights.sum());
    }
    // Uniform tissue can be moved onto anything, and so gives no evidence of a batch effect.
    let misfit = typical as f32 / own.centres.var_axis(Axis(0), 0.0).sum();
    let trust = ((MISFIT.1 - misfit) / (MISFIT.1 - MISFIT.0)).clamp(0.0, 1.0);
    Ok((
        shift * trust,
        (0..gaps.len()).filter(|&anchor| trust < 1.0 || gaps[anchor] > 2.0).collect(),
    ))
}
