//! Dense products, sums and column sums.

use super::Tape;
use super::gpu::{self, launch};
use super::host::{build, host, rows_of, to_tensor};
use crate::Result;
use crate::math::dense;
use crate::math::parallel::{block_rows, blocks, sum_in_order, vectorised};
use candle_core::Tensor;
use rayon::prelude::*;

/// Rows that one GPU thread adds up.
const GPU_RUN: usize = 64;

impl Tape<'_> {
    pub fn matmul(&mut self, left: &Tensor, right: &Tensor) -> Result<Tensor> {
        let (left, right) = (left.clone(), right.clone());
        self.record(product(&left, &right)?, move |gradient, gradients| {
            gradients.add(right.id(), product(&left.t()?, &gradient)?)?;
            gradients.add(left.id(), product(&gradient, &right.t()?)?)
        })
    }

    pub fn add(&mut self, left: &Tensor, right: &Tensor) -> Result<Tensor> {
        let inputs = [left.id(), right.id()];
        self.record(combine(1.0, left, 1.0, right)?, move |gradient, gradients| {
            inputs.into_iter().try_for_each(|input| gradients.add(input, gradient.clone()))
        })
    }
}

/// Either side may be a transposed view.
pub(super) fn product(left: &Tensor, right: &Tensor) -> Result<Tensor> {
    if gpu::drives(left.device()) {
        return Ok(left.detach().matmul(&right.detach())?);
    }
    to_tensor(dense::product(host(left).view()?, host(right).view()?), left.device())
}

/// `a * x + b * y`.
pub(super) fn combine(a: f32, x: &Tensor, b: f32, y: &Tensor) -> Result<Tensor> {
    let shape = x.dims2()?;
    if gpu::drives(x.device()) {
        let out = gpu::output(shape, x.device())?;
        launch!(combine[out.elem_count()](a, x, b, y, &out))?;
        return Ok(out);
    }
    let (x, y) = (host(x), host(y));
    let (x, y) = (x.slice::<f32>()?, y.slice::<f32>()?);
    let (out, _) = build(
        shape,
        #[inline(always)]
        |rows, out| {
            let start = rows.start * shape.1;
            for ((out, x), y) in out.iter_mut().zip(&x[start..]).zip(&y[start..]) {
                *out = a * x + b * y;
            }
        },
    )?;
    Ok(out)
}

/// A 1 x columns matrix.
pub(super) fn column_sums(x: &Tensor) -> Result<Tensor> {
    let ((rows, width), device) = (x.dims2()?, x.device());
    if gpu::drives(device) {
        let partial = gpu::output((rows.div_ceil(GPU_RUN), width), device)?;
        launch!(column_sums[partial.elem_count()](x, rows, width, GPU_RUN, &partial))?;
        return if rows <= GPU_RUN { Ok(partial) } else { column_sums(&partial) };
    }
    let x = host(x);
    let x = x.slice::<f32>()?;
    let parts = blocks(rows, block_rows(width).clamp(64, 1024)).map(|rows| {
        let mut sums = vec![0.0; width];
        vectorised(
            #[inline(always)]
            || {
                for row in rows_of(x, rows, width) {
                    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
                }
            },
        );
        sums
    });
    Ok(Tensor::from_vec(sum_in_order(parts.collect()), (1, width), device)?)
}
