//! A Gaussian mixture whose components share one covariance matrix.
//!
//! Points are the columns of a dimensions x points matrix, so that every loop runs along the points.

use crate::math::dense::{product_into, symmetric_eigen};
use crate::math::parallel::vectorised;
use crate::{Progress, Result};
use ndarray::{Array1, Array2, ArrayView2, Axis};
use std::f32::consts::{LN_2, LOG2_E};

/// A guard only: the tolerance ends a fit long before.
const MAX_ROUNDS: usize = 200;
/// Points whose memberships stay in the cache.
const BLOCK: usize = 512;

#[derive(Clone, Copy)]
pub(super) struct Fitting {
    /// Added to each variance, as a share of the mean variance of the points.
    pub ridge: f64,
    /// The gain in mean log-likelihood below which a fit has converged.
    pub tolerance: f64,
}

/// With a shared covariance, a component's log-density is linear but for a term common to all.
pub(super) struct Mixture {
    /// Components x dimensions.
    slopes: Array2<f32>,
    intercepts: Array1<f32>,
    /// Components x dimensions.
    means: Array2<f32>,
    /// The mean of the common term.
    baseline: f64,
}

/// What the maximisation step needs of the memberships.
struct Sums {
    sizes: Array1<f64>,
    points: Array2<f64>,
}

impl Sums {
    fn new(components: usize, dims: usize) -> Self {
        Self {
            sizes: Array1::from_elem(components, 1e-10),
            points: Array2::zeros((components, dims)),
        }
    }

    fn add(&mut self, memberships: ArrayView2<f32>, points: ArrayView2<f32>) {
        let mut part = vec![0.0; self.points.len()];
        product_into(&mut part, memberships, points.t());
        self.points.iter_mut().zip(part).for_each(|(sum, term)| *sum += f64::from(term));
        self.sizes
            .iter_mut()
            .zip(memberships.rows())
            .for_each(|(size, row)| *size += f64::from(row.sum()));
    }
}

impl Mixture {
    /// Expectation-maximisation from hard labels, for centred points. Gives the mean
    /// log-likelihood too.
    pub fn fit(
        points: ArrayView2<f32>,
        start: &[usize],
        k: usize,
        fitting: Fitting,
        progress: &Progress,
    ) -> Result<(Self, f64)> {
        let (dims, cells) = points.dim();
        let (mut scatter, mut sums) = (Sums::new(dims, dims), Sums::new(k, dims));
        for (block, labels) in points.axis_chunks_iter(Axis(1), BLOCK).zip(start.chunks(BLOCK)) {
            let one_hot = |(group, cell): (usize, usize)| f32::from(labels[cell] == group);
            sums.add(Array2::from_shape_fn((k, labels.len()), one_hot).view(), block);
            scatter.add(block, block);
        }
        let (scatter, mut likelihood, mut rounds) = (scatter.points / cells as f64, f64::MIN, 0);
        loop {
            progress.check()?;
            let mixture = Self::m_step(&sums, &scatter, fitting)?;
            let mut found = mixture.baseline;
            sums = Sums::new(k, dims);
            for block in points.axis_chunks_iter(Axis(1), BLOCK) {
                let (memberships, evidence) = mixture.e_step(block);
                sums.add(memberships.view(), block);
                found += evidence / cells as f64;
            }
            rounds += 1;
            let gain = found - std::mem::replace(&mut likelihood, found);
            if gain.abs() < fitting.tolerance || rounds == MAX_ROUNDS {
                return Ok((mixture, likelihood));
            }
        }
    }

    /// The likeliest mixture for these memberships. `scatter` is the points' own covariance.
    fn m_step(sums: &Sums, scatter: &Array2<f64>, fitting: Fitting) -> Result<Self> {
        let (shares, dims) = (&sums.sizes / sums.sizes.sum(), scatter.nrows() as f64);
        let means = sums.points.t().to_owned() / &sums.sizes;
        let covariance = scatter - (&means * &shares).dot(&means.t());
        let (variances, axes) = symmetric_eigen(covariance.view())?;
        let typical = scatter.diag().sum() / dims + 1e-20;
        let variances = Array1::from(variances)
            .mapv(|variance| (variance + fitting.ridge * typical).max(1e-5 * typical));
        let precision = (&axes / &variances).dot(&axes.t());
        let slopes = precision.dot(&means);
        let intercepts = shares.ln() - 0.5 * (&slopes * &means).sum_axis(Axis(0));
        Ok(Self {
            baseline: -0.5 * (variances.ln().sum() + (precision * scatter).sum()),
            intercepts: intercepts.mapv(|value| value as f32),
            slopes: slopes.t().mapv(|value| value as f32),
            means: means.t().mapv(|value| value as f32),
        })
    }

    /// Mahalanobis' distance between the means of two components.
    pub fn separation(&self, a: usize, b: usize) -> f32 {
        let gap = |rows: &Array2<f32>| &rows.row(a) - &rows.row(b);
        gap(&self.slopes).dot(&gap(&self.means)).max(0.0).sqrt()
    }

    pub fn components(&self) -> usize {
        self.slopes.nrows()
    }

    pub fn dims(&self) -> usize {
        self.slopes.ncols()
    }

    /// The memberships, components x points, and the summed log-likelihood without its common term.
    pub fn e_step(&self, points: ArrayView2<f32>) -> (Array2<f32>, f64) {
        let mut scores = Array2::zeros((self.slopes.nrows(), points.ncols()));
        let values = scores.as_slice_mut().expect("row-major");
        product_into(values, self.slopes.view(), points);
        let evidence = softmax_columns(values, &self.intercepts, points.ncols());
        (scores, evidence)
    }
}

/// Adds each row's intercept, turns each column into probabilities, and sums the columns' log-sum-exp.
fn softmax_columns(scores: &mut [f32], intercepts: &Array1<f32>, width: usize) -> f64 {
    vectorised(
        #[inline(always)]
        || {
            let (mut tops, mut sums) = (vec![f32::MIN; width], vec![0.0; width]);
            for (row, intercept) in scores.chunks_exact_mut(width).zip(intercepts) {
                for (score, top) in row.iter_mut().zip(&mut tops) {
                    *score += intercept;
                    *top = if *score > *top { *score } else { *top };
                }
            }
            for row in scores.chunks_exact_mut(width) {
                row.iter_mut().zip(&tops).for_each(|(score, top)| *score -= top);
                exponentiate(row);
                sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += *value);
            }
            let scales: Vec<f32> = sums.iter().map(|sum: &f32| sum.recip()).collect();
            for row in scores.chunks_exact_mut(width) {
                row.iter_mut().zip(&scales).for_each(|(value, scale)| *value *= scale);
            }
            // Sums lie between 1 and the number of components, so products of a few stay finite.
            let logs = sums
                .chunks(16)
                .map(|sums| sums.iter().map(|&sum| f64::from(sum)).product::<f64>().ln());
            logs.sum::<f64>() + tops.iter().map(|&top| f64::from(top)).sum::<f64>()
        },
    )
}

/// For values up to zero, to five digits, in a form that takes the width of the caller's SIMD.
/// The floor keeps slow subnormal numbers out.
#[inline(always)]
pub(super) fn exponentiate(values: &mut [f32]) {
    const FLOOR: f32 = -30.0;
    // Adding this leaves the nearest integer in the lowest bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    for value in values {
        let x = if *value > FLOOR { *value } else { FLOOR };
        let rounded = x * LOG2_E + ROUNDER;
        let rest = x - (rounded - ROUNDER) * LN_2;
        let terms = [1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
        let series = terms.iter().fold(1.0 / 120.0, |sum, term| sum * rest + term);
        *value = f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_is_right_to_five_digits() {
        let points: Vec<f32> = (0..4000).map(|step| -0.01 * step as f32).collect();
        let mut found = points.clone();
        exponentiate(&mut found);
        assert!(
            points
                .iter()
                .zip(found)
                .all(|(x, found)| (found / x.max(-30.0).exp() - 1.0).abs() < 1e-5)
        );
    }
}
