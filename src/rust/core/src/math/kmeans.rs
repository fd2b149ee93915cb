//! k-means, for domains and for the lists of the neighbour search.

use crate::math::distance::{PANEL, Panels, point};
use crate::math::parallel::{blocks, vectorised};
use crate::math::random::Generator;
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2, Axis};
use rand::Rng;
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

/// The centres of a k-means, and the points' nearest ones.
pub(crate) struct KMeans {
    pub centres: Array2<f32>,
    pub assignment: Assignment,
}

/// Points in both of the layouts that k-means reads.
pub(crate) struct Points<'a> {
    rows: ArrayView2<'a, f32>,
    pub panels: Panels,
}

impl<'a> Points<'a> {
    pub fn new(rows: ArrayView2<'a, f32>) -> Self {
        Self { rows, panels: Panels::new(rows) }
    }

    /// Lloyd's algorithm from a k-means++ start.
    pub fn kmeans(
        &self,
        k: usize,
        max_rounds: usize,
        rng: &mut Generator,
        progress: &Progress,
    ) -> Result<KMeans> {
        let mut centres = self.rows.select(Axis(0), &self.spread_start(k, rng, progress)?);
        let mut assignment = assign(&self.panels, centres.view(), progress)?;
        for _ in 0..max_rounds {
            centres = group_means(self.rows, &assignment.labels, k);
            let before = assignment.inertia();
            assignment = assign(&self.panels, centres.view(), progress)?;
            if assignment.inertia() >= before * (1.0 - 1e-5) {
                break;
            }
        }
        Ok(KMeans { centres, assignment })
    }

    /// k-means++: each next centre is drawn by its squared distance from the centres so far.
    fn spread_start(
        &self,
        k: usize,
        rng: &mut Generator,
        progress: &Progress,
    ) -> Result<Vec<usize>> {
        let mut chosen = vec![rng.random_range(0..self.rows.nrows())];
        let (mut least, mut distances) = (vec![f32::MAX; self.rows.nrows()], Vec::new());
        for latest in 0..k - 1 {
            progress.check()?;
            self.panels.to_all(point(self.rows, chosen[latest]), &mut distances);
            least.iter_mut().zip(&distances).for_each(|(least, &found)| *least = least.min(found));
            // The weights are all zero once every distinct point is a centre.
            chosen.push(WeightedIndex::new(&least).map_or(0, |weights| rng.sample(weights)));
        }
        Ok(chosen)
    }
}
