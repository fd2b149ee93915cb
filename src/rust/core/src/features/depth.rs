//! What sequencing depth alone does to log-normalised values.
//!
//! A shallow cell has more zeros, so its logged values are lower on average even where its
//! expression is the same. Each value's expectation, for an ordinary cell of that depth, is
//! therefore subtracted. It is worked out at a few depths and interpolated between them.

use super::Counts;
use crate::math::dense::matrix;
use crate::math::order::{quantile, sorted};
use crate::{Progress, Result};
use ndarray::{Array1, Array2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// From this mean count on, a gene has no zeros to speak of, and more depth changes nothing.
const SATURATED_COUNT: f64 = 30.0;
/// A gene that is seen in a few cells can seem dispersed without limit.
const MAX_DISPERSION: f64 = 20.0;
/// The probability of the highest counts that is left out of an expectation.
const NEGLIGIBLE: f64 = 1e-3;
/// Expectations are worked out where a cell's size factor is a power of two, in this range.
const EXPONENTS: (f64, f64) = (-8.0, 14.0);

/// A negative binomial for each gene's count in any cell.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct CountModel {
    /// Each gene's mean, once cells are scaled to one total.
    pub means: Array1<f64>,
    /// The squared coefficient of variation of each gene's true level between cells.
    pub dispersions: Array1<f64>,
    /// The value of one molecule: 1, unless the counts have been rescaled.
    pub unit: f64,
}

impl CountModel {
    /// By the method of moments. `totals` are the cells' own, which are scaled to `target`.
    pub(super) fn learn(
        counts: Counts,
        totals: &[f64],
        target: f64,
        progress: &Progress,
    ) -> Result<Self> {
        let sums = counts.gene_sums(progress, |cell, _, value| {
            let is_fraction = value != (value as i64) as f64;
            [value, value * value / totals[cell].max(f64::MIN_POSITIVE), f64::from(is_fraction)]
        })?;
        let all: f64 = totals.iter().sum();
        let cells = totals.iter().filter(|&&total| total > 0.0).count() as f64;
        // Pearson's chi-square over its degrees of freedom, which is 1 for Poisson counts.
        let excess =
            |&[sum, squares, _]: &[f64; 3]| (squares * all / sum - sum) / (cells - 1.0).max(1.0);
        let seen = sums.iter().filter(|gene| gene[0] > 0.0);
        let unit = if sums.iter().any(|gene| gene[2] > 0.0) {
            // The steadiest genes vary by little more than the counting of molecules.
            quantile(&sorted(seen.map(excess)), 0.1).clamp(1e-9, 1.0)
        } else {
            1.0
        };
        let dispersion = |gene: &[f64; 3]| {
            let dispersion = (excess(gene) - unit) / (gene[0] / cells);
            if dispersion > 0.0 { dispersion.min(MAX_DISPERSION) } else { 0.0 }
        };
        Ok(Self {
            means: sums.iter().map(|gene| gene[0] / all.max(f64::MIN_POSITIVE) * target).collect(),
            dispersions: sums.iter().map(dispersion).collect(),
            unit,
        })
    }

    pub(super) fn select(&self, genes: &[usize]) -> Self {
        let pick = |values: &Array1<f64>| genes.iter().map(|&gene| values[gene]).collect();
        Self { means: pick(&self.means), dispersions: pick(&self.dispersions), unit: self.unit }
    }

    /// For cells with these size factors, the `weights` and `baselines` of their residuals.
    /// `transform(gene, scaled count)` gives the value. A cell without counts has no baseline.
    pub(super) fn baselines(
        &self,
        size_factors: &[f64],
        transform: impl Fn(usize, f64) -> f64 + Sync,
    ) -> (Array2<f32>, Array2<f32>) {
        let exponent = |&factor: &f64| (factor * self.unit).log2().clamp(EXPONENTS.0, EXPONENTS.1);
        let filled = size_factors.iter().filter(|&&factor| factor > 0.0).map(exponent);
        let first = filled.clone().fold(EXPONENTS.1, f64::min).floor();
        let depths = (filled.fold(first, f64::max) - first) as usize + 2;

        let mut weights = Array2::zeros((size_factors.len(), depths));
        for (cell, factor) in size_factors.iter().enumerate().filter(|(_, factor)| **factor > 0.0) {
            let place = exponent(factor) - first;
            weights[[cell, place as usize]] = (1.0 - place.fract()) as f32;
            weights[[cell, place as usize + 1]] = place.fract() as f32;
        }
        let genes = self.means.len();
        let baselines = (0..depths * genes).into_par_iter().map(|index| {
            let (molecule, gene) = ((first + (index / genes) as f64).exp2(), index % genes);
            let molecule = molecule.max(self.means[gene] / SATURATED_COUNT);
            let value = |count: f64| transform(gene, count * molecule);
            expectation(self.means[gene] / molecule, self.dispersions[gene], value) as f32
        });
        (weights, matrix((depths, genes), baselines.collect()))
    }
}

/// Of `value(count)`, which is zero at zero, under a negative binomial.
fn expectation(mean: f64, dispersion: f64, value: impl Fn(f64) -> f64) -> f64 {
    let spread = mean * dispersion;
    let none = (if spread > 1e-9 { -spread.ln_1p() / dispersion } else { -mean }).exp();
    let (mut probability, mut left, mut count) = (none, 1.0 - none, 0.0);
    let (mut sum, mut last) = (0.0, 0.0);
    while left > (NEGLIGIBLE * (1.0 - none)).max(1e-12) {
        probability *= (mean + count * spread) / ((count + 1.0) * (1.0 + spread));
        count += 1.0;
        last = value(count);
        sum += probability * last;
        left -= probability;
    }
    sum + left * last
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expectations_match_base_r() {
        // sum(log1p(0:5000) * dnbinom(0:5000, mu = mean, size = 1 / dispersion))
        for (mean, dispersion, expected) in [
            (0.01, 0.0, 0.006917),
            (2.00, 0.0, 0.977998),
            (2.00, 0.5, 0.893142),
            (30.00, 3.0, 2.216478),
        ] {
            let found = expectation(mean, dispersion, f64::ln_1p);
            assert!((found / expected - 1.0).abs() < 1e-3, "{mean}, {dispersion}: {found}");
        }
    }
}
