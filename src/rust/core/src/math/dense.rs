//! Dense products and eigenvectors of ndarray matrices, by faer.

use crate::math::distance::point;
use crate::math::parallel::{block_rows, blocks, build_rows, sum_in_order};
use crate::{Error, Result};
use faer::traits::RealField;
use faer::{Accum, MatMut, MatRef, Par, Side};
use ndarray::{Array1, Array2, ArrayView2, s};
use rayon::prelude::*;

pub(crate) fn as_faer<'a, T>(view: ArrayView2<'a, T>) -> MatRef<'a, T> {
    let (strides, (rows, columns)) = (view.strides(), view.dim());
    // SAFETY: the shape and strides are those of a view that lives for 'a.
    unsafe { MatRef::from_raw_parts(view.as_ptr(), rows, columns, strides[0], strides[1]) }
}

/// Writes `left * right` to the row-major `out`, on this thread.
pub(crate) fn product_into(out: &mut [f32], left: ArrayView2<f32>, right: ArrayView2<f32>) {
    let out = MatMut::from_row_major_slice_mut(out, left.nrows(), right.ncols());
    faer::linalg::matmul::matmul(out, Accum::Replace, as_faer(left), as_faer(right), 1.0, Par::Seq);
}

/// `left * right`, row-major, cut into tasks by its shape alone.
pub(crate) fn product(left: ArrayView2<f32>, right: ArrayView2<f32>) -> Array2<f32> {
    let ((rows, inner), columns) = (left.dim(), right.ncols());
    let values = if inner >= 1024 && rows * columns <= 1 << 17 {
        // A small result of a long sum: the sum is the only thing worth sharing out.
        let parts = blocks(inner, inner.div_ceil(64).max(512)).map(|range| {
            let mut part = vec![0.0; rows * columns];
            product_into(&mut part, left.slice(s![.., range.clone()]), right.slice(s![range, ..]));
            part
        });
        sum_in_order(parts.collect())
    } else {
        let block = rows.div_ceil(8).next_multiple_of(12).clamp(132, 384);
        build_rows((rows, columns), block, |range, out| {
            product_into(out, left.slice(s![range, ..]), right);
        })
        .0
    };
    matrix((rows, columns), values)
}

/// Takes `left * right` from the row-major `values`.
pub(crate) fn subtract_product(values: &mut [f32], left: ArrayView2<f32>, right: ArrayView2<f32>) {
    let (width, block) = (right.ncols(), block_rows(right.ncols()));
    values.par_chunks_mut(block * width).zip(blocks(left.nrows(), block)).for_each(
        |(out, rows)| {
            let out = MatMut::from_row_major_slice_mut(out, rows.len(), width);
            let left = as_faer(left.slice(s![rows, ..]));
            faer::linalg::matmul::matmul(out, Accum::Add, left, as_faer(right), -1.0, Par::Seq);
        },
    );
}

/// Some rows of a row-major matrix.
pub(crate) fn select(values: ArrayView2<f32>, rows: &[usize]) -> Array2<f32> {
    let shape @ (_, width) = (rows.len(), values.ncols());
    let (chosen, _) = build_rows(shape, block_rows(width), |range, out| {
        for (out, &row) in out.chunks_exact_mut(width).zip(&rows[range]) {
            out.copy_from_slice(point(values, row));
        }
    });
    matrix(shape, chosen)
}

/// Row-major. All cores take the fresh memory, which one alone would be slow to.
pub(crate) fn zeros(shape: (usize, usize)) -> Array2<f32> {
    matrix(shape, build_rows(shape, 16 * block_rows(shape.1), |_, _| ()).0)
}

/// Writes the rows of `values` to some `rows` of `all`. Both are row-major.
pub(crate) fn scatter(all: &mut Array2<f32>, rows: &[usize], values: ArrayView2<f32>) {
    let (all, width) = (all.as_slice_mut().expect("row-major"), values.ncols());
    for (own, row) in rows.iter().enumerate() {
        all[row * width..][..width].copy_from_slice(point(values, own));
    }
}

pub(crate) fn matrix<T>(shape: (usize, usize), values: Vec<T>) -> Array2<T> {
    Array2::from_shape_vec(shape, values).expect("the values fill the shape")
}

/// Eigenvalues of a symmetric matrix, largest first, and the eigenvectors as columns.
pub(crate) fn symmetric_eigen<T: RealField + Copy>(
    symmetric: ArrayView2<T>,
) -> Result<(Vec<T>, Array2<T>)> {
    let eigen = as_faer(symmetric).self_adjoint_eigen(Side::Lower).map_err(Error::internal)?;
    let (size, vectors) = (symmetric.nrows(), eigen.U());
    Ok((
        eigen.S().column_vector().iter().rev().copied().collect(),
        Array2::from_shape_fn((size, size), |(row, column)| vectors[(row, size - 1 - column)]),
    ))
}

/// `(symmetric + ridge * I)^power`, for a matrix without negative eigenvalues.
pub(crate) fn symmetric_power(
    symmetric: ArrayView2<f32>,
    ridge: f32,
    power: f32,
) -> Result<Array2<f32>> {
    let (values, vectors) = symmetric_eigen(symmetric)?;
    let scales = Array1::from(values).mapv(|value| (value.max(0.0) + ridge).powf(power));
    Ok((&vectors * &scales).dot(&vectors.t()))
}

/// Pearson's; zero if either is constant.
pub(crate) fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let centred = |values: &[f64]| {
        let values = ndarray::arr1(values);
        &values - values.mean().unwrap_or(0.0)
    };
    let (a, b) = (centred(a), centred(b));
    a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt().max(f64::MIN_POSITIVE)
}
