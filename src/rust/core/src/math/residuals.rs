//! A sparse matrix less a baseline of low rank, which is never made dense.

use crate::math::dense::{matrix, product, subtract_product};
use crate::math::propagate::propagate;
use crate::math::sparse::Csr;
use crate::math::tiled::Tiled;
use crate::{Progress, Result};
use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};

/// `values - weights * baselines`: each row's baseline is a blend of a few common ones.
pub(crate) struct Residuals {
    pub values: Csr,
    /// Rows x baselines.
    pub weights: Array2<f32>,
    /// Baselines x columns.
    pub baselines: Array2<f32>,
}

impl Residuals {
    pub fn without_baseline(values: Csr) -> Self {
        let (weights, baselines) = ((values.rows(), 0), (0, values.columns));
        Self { values, weights: Array2::zeros(weights), baselines: Array2::zeros(baselines) }
    }

    /// Some `columns`, which ascend.
    pub fn select_columns(mut self, columns: &[usize]) -> Self {
        self.values.keep_columns(columns);
        Self { baselines: self.baselines.select(Axis(1), columns), ..self }
    }

    /// These residuals times the row-major `dense`, with `bias` added to each row.
    pub fn times(&self, dense: ArrayView2<f32>, bias: &[f32]) -> Array2<f32> {
        let sparse_part = propagate(&self.values, dense.to_slice().expect("row-major"), bias);
        less_low_rank(sparse_part, self.weights.view(), self.baselines.view(), dense)
    }

    /// The mean of each column.
    pub fn centre(&self) -> Array1<f32> {
        let mut sums = vec![0.0; self.values.columns];
        self.values.entries.iter().for_each(|entry| sums[entry.index()] += f64::from(entry.value));
        let rows = self.values.rows() as f64;
        let means: Array1<f32> = sums.iter().map(|sum| (sum / rows) as f32).collect();
        means - super::pca::column_means(self.weights.view()).dot(&self.baselines)
    }

    #[cfg(test)]
    pub fn to_dense(&self) -> Array2<f32> {
        self.values.to_dense() - self.weights.dot(&self.baselines)
    }
}

/// Residuals less their centre, laid out for many products.
pub(crate) struct Centred {
    plain: Tiled,
    transposed: Tiled,
    /// The centre is one more baseline, which every row has in full.
    weights: Array2<f32>,
    baselines: Array2<f32>,
}

impl Centred {
    pub fn new(data: &Residuals, centre: &Array1<f32>, progress: &Progress) -> Result<Self> {
        let (transposed, plain) = rayon::join(
            || Tiled::new(&data.values.transposed(), progress),
            || Tiled::new(&data.values, progress),
        );
        Ok(Self {
            plain: plain?,
            transposed: transposed?,
            weights: concatenate![Axis(1), data.weights, Array2::ones((data.values.rows(), 1))],
            baselines: concatenate![Axis(0), data.baselines, centre.view().insert_axis(Axis(0))],
        })
    }

    /// `dense` is row-major.
    pub fn times(&self, dense: &Array2<f32>) -> Array2<f32> {
        let sparse_part = self.plain.product(dense.as_slice().expect("row-major"), dense.ncols());
        less_low_rank(sparse_part, self.weights.view(), self.baselines.view(), dense.view())
    }

    pub fn transpose_times(&self, dense: &Array2<f32>) -> Array2<f32> {
        let sparse_part =
            self.transposed.product(dense.as_slice().expect("row-major"), dense.ncols());
        less_low_rank(sparse_part, self.baselines.t(), self.weights.t(), dense.view())
    }
}

/// `values - left * right * dense`.
fn less_low_rank(
    mut values: Vec<f32>,
    left: ArrayView2<f32>,
    right: ArrayView2<f32>,
    dense: ArrayView2<f32>,
) -> Array2<f32> {
    if !right.is_empty() {
        subtract_product(&mut values, left, product(right, dense).view());
    }
    matrix((left.nrows(), dense.ncols()), values)
}
