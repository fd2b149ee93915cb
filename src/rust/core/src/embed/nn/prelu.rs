//! The parametric rectifier, with a slope for each column.

use super::Tape;
use super::gpu::{self, launch};
use super::host::{build, host, rows_of};
use super::linear::column_sums;
use crate::Result;
use crate::math::parallel::sum_in_order;
use candle_core::Tensor;

/// Rows that one GPU thread passes back.
const GPU_RUN: usize = 8;

impl Tape<'_> {
    pub fn prelu(&mut self, x: &Tensor, slopes: &Tensor) -> Result<Tensor> {
        let (x, slopes) = (x.clone(), slopes.clone());
        self.record(forward(&x, &slopes)?, move |gradient, gradients| {
            let (of_x, of_slopes) = backward(&x, &slopes, &gradient)?;
            gradients.add(slopes.id(), of_slopes)?;
            gradients.add(x.id(), of_x)
        })
    }
}

fn forward(x: &Tensor, slopes: &Tensor) -> Result<Tensor> {
    let (rows, width) = x.dims2()?;
    if gpu::drives(x.device()) {
        let out = gpu::output((rows, width), x.device())?;
        launch!(prelu[rows * width](x, slopes, width, &out))?;
        return Ok(out);
    }
    let (x, slopes) = (host(x), host(slopes));
    let (x, slopes) = (x.slice::<f32>()?, slopes.slice::<f32>()?);
    let (out, _) = build(
        (rows, width),
        #[inline(always)]
        |rows, out| {
            for (out, x) in out.chunks_exact_mut(width).zip(rows_of(x, rows, width)) {
                for ((out, &x), &slope) in out.iter_mut().zip(x).zip(slopes) {
                    *out = x * if x > 0.0 { 1.0 } else { slope };
                }
            }
        },
    )?;
    Ok(out)
}

fn backward(x: &Tensor, slopes: &Tensor, gradient: &Tensor) -> Result<(Tensor, Tensor)> {
    let ((rows, width), device) = (x.dims2()?, x.device());
    if gpu::drives(device) {
        let out = gpu::output((rows, width), device)?;
        let partial = gpu::output((rows.div_ceil(GPU_RUN), width), device)?;
        launch!(prelu_backward[partial.elem_count()](
            x, slopes, gradient, rows, width, GPU_RUN, &out, &partial
        ))?;
        return Ok((out, column_sums(&partial)?));
    }
    let (x, slopes, gradient) = (host(x), host(slopes), host(gradient));
    let (x, slopes, gradient) =
        (x.slice::<f32>()?, slopes.slice::<f32>()?, gradient.slice::<f32>()?);
    let (out, parts) = build(
        (rows, width),
        #[inline(always)]
        |rows, out| {
            let mut sums = vec![0.0; width];
            let inputs = rows_of(x, rows.clone(), width).zip(rows_of(gradient, rows, width));
            for (out, (x, gradient)) in out.chunks_exact_mut(width).zip(inputs) {
                let columns = out.iter_mut().zip(&mut sums).zip(x).zip(gradient).zip(slopes);
                for ((((out, sum), &x), &gradient), &slope) in columns {
                    *out = gradient * if x > 0.0 { 1.0 } else { slope };
                    *sum += gradient * if x > 0.0 { 0.0 } else { x };
                }
            }
            sums
        },
    )?;
    Ok((out, Tensor::from_vec(sum_in_order(parts), (1, width), device)?))
}
