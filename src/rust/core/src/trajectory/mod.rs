//! The pseudo-spatiotemporal map: diffusion pseudotime on the embedding.

mod diffusion;
mod pieces;
mod scale;

use crate::math::distance::{Panels, point};
use crate::math::neighbours::Neighbours;
use crate::math::pca::column_means;
use crate::math::random::{Purpose, stream, subset};
use crate::{Progress, Result};
use ndarray::{ArrayView2, aview1};
use rayon::prelude::*;
use serde::Deserialize;
use std::num::NonZeroUsize;

/// Candidates for the root are screened against this many cells.
const SCREEN: usize = 1024;
/// This many of them are then measured against every cell.
const FINALISTS: usize = 512;
/// Of more cells than this, the candidates farthest from the centre are screened, against this many.
const MEASURED: usize = 20_000;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrajectorySettings {
    pub psm_neighbors: NonZeroUsize,
    /// Cells are compared in this many leading columns of the embedding; in all when absent.
    pub psm_dims: Option<NonZeroUsize>,
    /// Successive cells span at most this many times their even share of the map. At least 1.
    pub psm_stretch: Option<f64>,
}

pub struct Trajectory {
    /// From 0 at the root to 1.
    pub pseudotime: Vec<f64>,
    pub root: usize,
}

pub(crate) fn find(
    points: ArrayView2<f32>,
    neighbours: &Neighbours,
    settings: TrajectorySettings,
    root: usize,
    seed: i32,
    progress: &Progress,
) -> Result<Trajectory> {
    let graph = neighbours.connectivities(settings.psm_neighbors.get(), progress)?;
    let mut pseudotime = vec![0.0; points.nrows()];
    // Diffusion cannot cross a gap, so each piece is ordered on its own and scaled to its length
    // in the embedding; it starts at the time of the cell across the gap, plus the gap.
    for piece in pieces::in_order_from(root, &graph, points, progress)? {
        let distances = diffusion::distances(&piece.graph, piece.entry, seed, progress)?;
        let longest = distances.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let start = piece.bridge.map_or(0.0, |(cell, gap)| pseudotime[cell] + gap);
        for (&cell, distance) in piece.cells.iter().zip(distances) {
            pseudotime[cell] = start + piece.length * (distance / longest);
        }
    }
    if let Some(stretch) = settings.psm_stretch {
        scale::limit_stretch(&mut pseudotime, stretch);
    }
    let latest = pseudotime.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    pseudotime.iter_mut().for_each(|time| *time /= latest);
    Ok(Trajectory { pseudotime, root })
}

/// The one of `candidates` with the largest summed distance to all cells.
pub(crate) fn most_remote(
    points: ArrayView2<f32>,
    candidates: &[usize],
    seed: i32,
    progress: &Progress,
) -> Result<usize> {
    let keep_remotest =
        |candidates: &[usize], others: Panels, count: usize| -> Result<Vec<usize>> {
            let sums = candidates.par_iter().map_init(Vec::new, |squares, &cell| {
                progress.check()?;
                others.to_all(point(points, cell), squares);
                squares.iter_mut().for_each(|square| *square = square.sqrt());
                let parts = squares.chunks(256).map(|part| f64::from(aview1(part).sum()));
                Ok((cell, parts.sum::<f64>()))
            });
            let mut sums: Vec<(usize, f64)> = sums.collect::<Result<_>>()?;
            sums.par_sort_by(|a, b| b.1.total_cmp(&a.1));
            Ok(sums.into_iter().take(count).map(|(cell, _)| cell).collect())
        };
    let mut rng = stream(seed, Purpose::Trajectory, 0);
    let mut draw =
        |count| Panels::of_rows(points, subset(points.nrows(), count, &mut rng).into_iter());
    let mut candidates = candidates.to_vec();
    if candidates.len() > MEASURED {
        let centre = column_means(points).to_vec();
        let from_centre = |&cell: &usize| {
            let gaps = point(points, cell).iter().zip(&centre).map(|(own, centre)| own - centre);
            (cell, gaps.map(|gap| gap * gap).sum())
        };
        let mut squares: Vec<(usize, f32)> = candidates.par_iter().map(from_centre).collect();
        squares.select_nth_unstable_by(MEASURED, |a, b| b.1.total_cmp(&a.1));
        candidates = squares[..MEASURED].iter().map(|&(cell, _)| cell).collect();
    }
    let finalists = keep_remotest(&candidates, draw(SCREEN), FINALISTS)?;
    Ok(keep_remotest(&finalists, draw(MEASURED), 1)?[0])
}

#[cfg(test)]
mod tests;
