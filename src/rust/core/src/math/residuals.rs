//! A sparse matrix less a baseline of low rank, which is never made dense.

use crate::math::dense::{matrix, product};
use crate::math::sparse::Csr;
use crate::math::tiled::Tiled;
use ndarray::Array2;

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

    /// These residuals times the row-major `dense`. `tiled` is the values.
    pub fn times(&self, tiled: &Tiled, dense: &Array2<f32>) -> Array2<f32> {
        let sparse_part = sparse_product(tiled, dense);
        if self.baselines.is_empty() {
            return sparse_part;
        }
        sparse_part
            - product(self.weights.view(), product(self.baselines.view(), dense.view()).view())
    }

    /// Their transpose times the row-major `dense`. `transposed` is that of the values.
    pub fn transpose_times(&self, transposed: &Tiled, dense: &Array2<f32>) -> Array2<f32> {
        let sparse_part = sparse_product(transposed, dense);
        if self.baselines.is_empty() {
            return sparse_part;
        }
        sparse_part - product(self.baselines.t(), product(self.weights.t(), dense.view()).view())
    }

    /// The mean of each column.
    pub fn centre(&self) -> ndarray::Array1<f32> {
        let mut sums = vec![0.0; self.values.columns];
        self.values.entries.iter().for_each(|entry| sums[entry.index()] += f64::from(entry.value));
        let rows = self.values.rows() as f64;
        let means: ndarray::Array1<f32> = sums.iter().map(|sum| (sum / rows) as f32).collect();
        means - super::pca::column_means(self.weights.view()).dot(&self.baselines)
    }

    #[cfg(test)]
    pub fn to_dense(&self) -> Array2<f32> {
        self.values.to_dense() - self.weights.dot(&self.baselines)
    }
}

fn sparse_product(sparse: &Tiled, dense: &Array2<f32>) -> Array2<f32> {
    let values = sparse.product(dense.as_slice().expect("row-major"), dense.ncols());
    matrix((sparse.rows(), dense.ncols()), values)
}
