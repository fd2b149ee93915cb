//! k-means, for domains and for the lists of the neighbour search.

use crate::distance::{PANEL, Panels, point};
use crate::parallel::{blocks, vectorised};
use crate::random::Generator;
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2, Axis};
use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rayon::prelude::*;

pub(crate) struct Assignment {
    pub labels: Vec<usize>,
    /// From each point to its centre.
    pub squared_distances: Vec<f32>,
}

impl Assignment {
    pub fn inertia(&self) -> f64 {
        self.squared_distances.iter().copied().map(f64::from).sum()
    }
}

/// Gives each point the nearest of `centres`.
pub(crate) fn assign(
    points: &Panels,
    centres: ArrayView2<f32>,
    progress: &Progress,
) -> Result<Assignment> {
    let parts = blocks(points.count(), 64).map(|panels| {
        progress.check()?;
        let (mut labels, mut distances, mut scratch) = (Vec::new(), Vec::new(), [0.0; PANEL]);
        vectorised(
            #[inline(always)]
            || {
                for panel in panels {
                    let (mut nearest, mut least, mut len) = ([0_u32; PANEL], [f32::MAX; PANEL], 0);
                    for centre in 0..centres.nrows() {
                        len = points.to_panel(point(centres, centre), panel, &mut scratch).len();
                        for ((nearest, least), &found) in
                            nearest.iter_mut().zip(&mut least).zip(&scratch)
                        {
                            *nearest = if found < *least { centre as u32 } else { *nearest };
                            *least = if found < *least { found } else { *least };
                        }
                    }
                    labels.extend(nearest[..len].iter().map(|&label| label as usize));
                    distances.extend_from_slice(&least[..len]);
                }
            },
        );
        Ok((labels, distances))
    });
    let (labels, distances): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
    Ok(Assignment { labels: labels.concat(), squared_distances: distances.concat() })
}

/// The mean of each group; zero for an empty one.
pub(crate) fn group_means(points: ArrayView2<f32>, labels: &[usize], groups: usize) -> Array2<f32> {
    let dims = points.ncols();
    let (mut sums, mut sizes) = (vec![0.0_f64; groups * dims], vec![0_usize; groups]);
    vectorised(
        #[inline(always)]
        || {
            for (row, &label) in labels.iter().enumerate() {
                sizes[label] += 1;
                for (sum, &value) in sums[label * dims..].iter_mut().zip(point(points, row)) {
                    *sum += f64::from(value);
                }
            }
        },
    );
    Array2::from_shape_fn((groups, dims), |(group, dim)| {
        (sums[group * dims + dim] / sizes[group].max(1) as f64) as f32
    })
}

/// Lloyd's algorithm from a k-means++ start. `panels` holds the same `points`.
pub(crate) fn lloyd(
    (points, panels): (ArrayView2<f32>, &Panels),
    k: usize,
    max_rounds: usize,
    rng: &mut Generator,
    progress: &Progress,
) -> Result<(Array2<f32>, Assignment)> {
    let mut centres = points.select(Axis(0), &spread_start(points, panels, k, rng, progress)?);
    let mut assignment = assign(panels, centres.view(), progress)?;
    for _ in 0..max_rounds {
        centres = group_means(points, &assignment.labels, k);
        let before = assignment.inertia();
        assignment = assign(panels, centres.view(), progress)?;
        if assignment.inertia() >= before * (1.0 - 1e-5) {
            break;
        }
    }
    Ok((centres, assignment))
}

fn spread_start(
    points: ArrayView2<f32>,
    panels: &Panels,
    k: usize,
    rng: &mut Generator,
    progress: &Progress,
) -> Result<Vec<usize>> {
    let mut chosen = vec![rng.random_range(0..points.nrows())];
    let (mut least, mut distances) = (vec![f32::MAX; points.nrows()], Vec::new());
    for latest in 0..k - 1 {
        progress.check()?;
        panels.to_all(point(points, chosen[latest]), &mut distances);
        least.iter_mut().zip(&distances).for_each(|(least, &found)| *least = least.min(found));
        // The weights are all zero once every distinct point is a centre.
        chosen.push(WeightedIndex::new(&least).map_or(0, |weights| rng.sample(weights)));
    }
    Ok(chosen)
}
