//! A Gaussian mixture whose components share one covariance matrix.

use crate::dense::symmetric_eigen;
use crate::{Progress, Result};
use ndarray::{Array1, Array2, ArrayView2, Axis};

const MAX_ROUNDS: usize = 200;
/// The gain in mean log-likelihood below which a fit has converged.
const TOLERANCE: f64 = 1e-4;

/// With a shared covariance, a component's log-density is linear but for a term common to all.
pub(super) struct Mixture {
    slopes: Array2<f64>,
    intercepts: Array1<f64>,
    /// The mean of the common term.
    baseline: f64,
}

impl Mixture {
    /// Expectation-maximisation from hard labels. Gives the mean log-likelihood too.
    pub fn fit(
        points: ArrayView2<f64>,
        start: &[usize],
        k: usize,
        progress: &Progress,
    ) -> Result<(Self, f64)> {
        let scatter = points.t().dot(&points) / points.nrows() as f64;
        let one_hot = |(row, group): (usize, usize)| f64::from(start[row] == group);
        let mut memberships = Array2::from_shape_fn((start.len(), k), one_hot);
        let (mut likelihood, mut rounds) = (f64::MIN, 0);
        loop {
            progress.check()?;
            let mixture = Self::maximise(points, &scatter, &memberships)?;
            memberships = mixture.scores(points);
            let found = mixture.baseline + softmax_rows(&mut memberships);
            rounds += 1;
            if found - std::mem::replace(&mut likelihood, found) < TOLERANCE || rounds == MAX_ROUNDS
            {
                return Ok((mixture, likelihood));
            }
        }
    }

    fn maximise(
        points: ArrayView2<f64>,
        scatter: &Array2<f64>,
        memberships: &Array2<f64>,
    ) -> Result<Self> {
        let cells = points.nrows() as f64;
        let sizes = memberships.sum_axis(Axis(0)) + 1e-10;
        let means = points.t().dot(memberships) / &sizes;
        let covariance = scatter - (&means * &sizes).dot(&means.t()) / cells;
        let (variances, axes) = symmetric_eigen(covariance.view())?;
        let floor = 1e-8 * scatter.diag().sum() + 1e-100;
        let variances = Array1::from(variances).mapv(|variance| variance.max(floor));
        let precision = (&axes / &variances).dot(&axes.t());
        let slopes = precision.dot(&means);
        Ok(Self {
            intercepts: (sizes / cells).ln() - 0.5 * (&slopes * &means).sum_axis(Axis(0)),
            baseline: -0.5 * (variances.ln().sum() + (precision * scatter).sum()),
            slopes,
        })
    }

    fn scores(&self, points: ArrayView2<f64>) -> Array2<f64> {
        points.dot(&self.slopes) + &self.intercepts
    }

    pub fn labels(&self, points: ArrayView2<f64>) -> Vec<usize> {
        let best = |row: ndarray::ArrayView1<f64>| {
            (0..row.len()).fold(0, |best, group| if row[group] > row[best] { group } else { best })
        };
        self.scores(points).rows().into_iter().map(best).collect()
    }
}

/// Turns scores into probabilities, and gives the mean of the rows' log-sum-exp.
fn softmax_rows(scores: &mut Array2<f64>) -> f64 {
    let mut total = 0.0;
    for mut row in scores.rows_mut() {
        let top = row.fold(f64::MIN, |top, &score| top.max(score));
        row.mapv_inplace(|score| (score - top).max(-100.0).exp());
        let sum = row.sum();
        row /= sum;
        total += top + sum.ln();
    }
    total / scores.nrows() as f64
}
