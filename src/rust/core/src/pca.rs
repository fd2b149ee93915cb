//! Principal components.

use crate::Result;
use crate::dense::{product, symmetric_eigen};
use ndarray::{Array1, Array2, ArrayView2, s};

pub struct Components {
    pub centre: Array1<f32>,
    /// Input columns x components.
    pub axes: Array2<f32>,
    pub scores: Array2<f32>,
}

/// The leading `count` components, or as many as the data can have.
pub fn principal_components(mut data: Array2<f32>, count: usize) -> Result<Components> {
    let centre = column_means(data.view());
    data -= &centre;
    let (_, vectors) = symmetric_eigen(product(data.t(), data.view()).view())?;
    let count = count.min(data.nrows()).min(data.ncols());
    let axes = vectors.slice(s![.., ..count]).to_owned();
    let scores = product(data.view(), axes.view());
    Ok(Components { centre, axes, scores })
}

fn column_means(data: ArrayView2<f32>) -> Array1<f32> {
    let mut sums = Array1::<f64>::zeros(data.ncols());
    for row in data.rows() {
        sums.zip_mut_with(&row, |sum, &value| *sum += f64::from(value));
    }
    sums.mapv(|sum| (sum / data.nrows() as f64) as f32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, fixture};

    #[test]
    fn scores_match_scikit_learn_up_to_sign() {
        let reference = fixture("embedding");
        let found = principal_components(reference.matrix("points"), 3).unwrap();
        let expected = reference.matrix("principal_components");
        assert_close(&found.scores.abs(), &expected.abs(), 1e-3, "scores");
    }
}
