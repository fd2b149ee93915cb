//! Principal components.

use crate::math::dense::{as_faer, product, symmetric_eigen};
use crate::math::random::{Purpose, stream};
use crate::math::residuals::{Centred, Residuals};
use crate::{Progress, Result};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rand::Rng;

/// Rounds of subspace iteration. The leading axes settle in a few; the weakest, which are noise,
/// would not settle in many more.
const ROUNDS: usize = 6;
/// Directions that are iterated beyond those asked for, which makes the wanted ones settle sooner.
const OVERSAMPLING: usize = 34;

/// A linear map onto some axes through a centre.
#[derive(Clone, Default, serde::Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
pub struct Projection {
    pub centre: Array1<f32>,
    /// Input columns x components.
    pub axes: Array2<f32>,
}

impl Projection {
    pub(crate) fn project(&self, points: ArrayView2<f32>) -> Array2<f32> {
        product(points, self.axes.view()) - self.centre.dot(&self.axes)
    }

    pub(crate) fn project_sparse(&self, data: &Residuals) -> Array2<f32> {
        let bias = -self.centre.dot(&self.axes);
        data.times(self.axes.as_standard_layout().view(), &bias.to_vec())
    }
}

pub(crate) struct Components {
    pub projection: Projection,
    pub scores: Array2<f32>,
}

/// The leading `count` components, or as many as the data can have.
pub(crate) fn of_dense(mut data: Array2<f32>, count: usize) -> Result<Components> {
    let centre = column_means(data.view());
    data -= &centre;
    let (_, vectors) = symmetric_eigen(product(data.t(), data.view()).view())?;
    let count = count.min(data.nrows()).min(data.ncols());
    let axes = with_settled_signs(vectors.slice(s![.., ..count]).to_owned());
    let scores = product(data.view(), axes.view());
    Ok(Components { projection: Projection { centre, axes }, scores })
}

/// The leading `count` axes, by randomised subspace iteration (Halko et al. 2011). The centre is
/// subtracted from each product, so the data stays sparse.
pub(crate) fn of_sparse(data: &Residuals, count: usize, progress: &Progress) -> Result<Projection> {
    let (genes, centre) = (data.values.columns, data.centre());
    let (centred, width) =
        (Centred::new(data, &centre, progress)?, (count + OVERSAMPLING).min(genes));

    // The weakest components do not converge, and should not change with the seed.
    let mut rng = stream(0, Purpose::Components, 0);
    let mut basis = Array2::from_shape_simple_fn((genes, width), || rng.random_range(-1.0..1.0));
    for _ in 0..ROUNDS {
        progress.check()?;
        let image = centred.transpose_times(&centred.times(&basis));
        let orthonormal = as_faer(image.view()).qr().compute_thin_Q();
        basis = Array2::from_shape_fn((genes, width), |index| orthonormal[index]);
    }
    let within = of_dense(centred.times(&basis), count)?;
    let axes = product(basis.view(), within.projection.axes.view());
    Ok(Projection { centre, axes: with_settled_signs(axes) })
}

/// A solver may give either sign on a difference of rounding, and a network would then train as
/// from another seed. The largest loadings decide, through the sum of cubes.
fn with_settled_signs(axes: Array2<f32>) -> Array2<f32> {
    let signs = axes.powi(3).sum_axis(Axis(0)).signum();
    axes * signs
}

pub(crate) fn column_means(data: ArrayView2<f32>) -> Array1<f32> {
    let mut sums = Array1::<f64>::zeros(data.ncols());
    for row in data.rows() {
        sums.zip_mut_with(&row, |sum, &value| *sum += f64::from(value));
    }
    sums.mapv(|sum| (sum / data.nrows() as f64) as f32)
}

/// ndarray's own `std_axis` is many times slower.
pub(crate) fn column_deviations(data: ArrayView2<f32>) -> Array1<f32> {
    column_means((&data - column_means(data)).pow2().view()).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::sparse::{Csr, Entry};
    use crate::testing::{assert_close, fixture, uniform};

    #[test]
    fn scores_match_scikit_learn_up_to_sign() {
        let reference = fixture("embedding");
        let found = of_dense(reference.matrix("points"), 3).unwrap();
        let expected = reference.matrix("principal_components");
        assert_close(&found.scores.abs(), &expected.abs(), 1e-3, "scores");
    }

    #[test]
    fn components_of_sparse_residuals_match_dense_ones() {
        let progress = Progress::default();
        let signal = uniform((400, 4), 1).dot(&uniform((4, 150), 2)) + uniform((400, 150), 3);
        let sparse = Csr::from_rows(signal.dim(), &progress, |row, entries| {
            let kept = (0..150).filter(|&column| signal[[row, column]] > 0.5);
            entries.extend(kept.map(|column| Entry::new(column, signal[[row, column]])));
        })
        .unwrap();
        let (weights, baselines) = (uniform((400, 2), 4), uniform((2, 150), 5));
        let data = Residuals { values: sparse, weights, baselines };
        let projection = of_sparse(&data, 4, &progress).unwrap();
        let expected = of_dense(data.to_dense(), 4).unwrap().scores;
        assert_close(&projection.project_sparse(&data), &expected, 1e-3, "scores");
    }

    #[test]
    fn the_order_of_columns_changes_no_sign() {
        let points = uniform((300, 8), 1).dot(&uniform((8, 8), 2));
        let reversed = points.slice(s![.., ..;-1]).as_standard_layout().into_owned();
        let scores = |points| of_dense(points, 6).unwrap().scores;
        assert_close(&scores(reversed), &scores(points), 1e-3, "scores");
    }
}
