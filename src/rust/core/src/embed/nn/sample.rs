//! The variational layer: a draw from each row's Gaussian, and its divergence from the prior.
//!
//! The noise is a hash of the epoch's key and the position in the matrix, so that every thread
//! and every device draws the same values.

use super::Tape;
use super::gpu::{self, launch};
use super::host::{build, dot, host, rows_of};
use super::linear::column_sums;
use crate::Result;
use crate::math::parallel::runs_mut;
use candle_core::Tensor;
use wide::f32x8;

const MAX_LOG_VARIANCE: f32 = 20.0;

impl Tape<'_> {
    /// Each row of the paired `moments` holds means, then log-variances. Adds `kl_weight` times
    /// the mean KL divergence of the cells' own rows.
    pub fn sample(&mut self, moments: &Tensor, key: u32, kl_weight: f32) -> Result<Tensor> {
        let scale = kl_weight / (moments.dim(0)? / 2) as f32;
        let (drawn, divergence) = forward(moments, key, scale)?;
        self.add_loss(divergence)?;
        let (moments, kept) = (moments.clone(), drawn.clone());
        self.record(drawn, move |gradient, gradients| {
            gradients.add(moments.id(), backward(&moments, &kept, &gradient, scale)?)
        })
    }
}

#[inline(always)]
fn mix(mut bits: u32) -> u32 {
    bits = (bits ^ (bits >> 16)).wrapping_mul(0x85eb_ca6b);
    bits = (bits ^ (bits >> 13)).wrapping_mul(0xc2b2_ae35);
    bits ^ (bits >> 16)
}

/// Box-Muller: cosines fill the first half of a row, sines the second. `out` has 8 to spare.
#[inline(always)]
fn fill_noise(key: u32, row: usize, width: usize, out: &mut [f32]) {
    let (row_key, half) = (mix(mix(row as u32) ^ key), width.div_ceil(2));
    let uniform = |first: usize, which: u32| {
        f32x8::from(std::array::from_fn::<f32, 8, _>(|lane| {
            let counter = 2 * (first + lane) as u32 + which;
            let bits = mix(row_key.wrapping_add(counter.wrapping_mul(0x9e37_79b9)));
            ((bits >> 9) as i32 as f32 + 0.5) / (1 << 23) as f32
        }))
    };
    // Backwards, so that the spare cosines of a last, partial vector are overwritten by sines.
    for first in (0..half).step_by(8).rev() {
        let radius = (uniform(first, 0).ln() * -2.0).sqrt();
        let (sin, cos) = (uniform(first, 1) * std::f32::consts::TAU).sin_cos();
        out[first..first + 8].copy_from_slice(&(radius * cos).to_array());
        out[half + first..half + first + 8].copy_from_slice(&(radius * sin).to_array());
    }
}

/// Writes the standard deviations. `out` has 8 to spare.
#[inline(always)]
fn fill_deviations(log_variances: &[f32], out: &mut [f32]) {
    out[..log_variances.len()].copy_from_slice(log_variances);
    out[log_variances.len()..].fill(0.0);
    for lanes in runs_mut::<8, _>(out) {
        *lanes =
            (f32x8::from(*lanes).fast_min(f32x8::splat(MAX_LOG_VARIANCE)) * 0.5).exp().to_array();
    }
}

fn forward(moments: &Tensor, key: u32, scale: f32) -> Result<(Tensor, Tensor)> {
    let (rows, width, device) = (moments.dim(0)?, moments.dim(1)? / 2, moments.device());
    if gpu::drives(device) {
        let (out, terms) =
            (gpu::output((rows, width), device)?, gpu::output((rows / 2, width), device)?);
        launch!(sample[rows * width](
            moments,
            width,
            key as usize,
            MAX_LOG_VARIANCE,
            scale,
            &out,
            &terms
        ))?;
        return Ok((out, column_sums(&column_sums(&terms)?.reshape((width, 1))?)?));
    }
    let moments = host(moments);
    let moments = moments.slice::<f32>()?;
    let (out, parts) = build(
        (rows, width),
        #[inline(always)]
        |rows, out| {
            let (mut noise, mut deviations) = (vec![0.0; width + 8], vec![0.0; width + 8]);
            let mut sums = vec![0.0; width];
            let inputs = rows.clone().zip(rows_of(moments, rows, 2 * width));
            for (out, (row, moments)) in out.chunks_exact_mut(width).zip(inputs) {
                let (means, logs) = moments.split_at(width);
                fill_noise(key, row, width, &mut noise);
                fill_deviations(logs, &mut deviations);
                for (((out, mean), noise), deviation) in
                    out.iter_mut().zip(means).zip(&noise).zip(&deviations)
                {
                    *out = mean + noise * deviation;
                }
                if row % 2 == 0 {
                    for (((sum, mean), log), deviation) in
                        sums.iter_mut().zip(means).zip(logs).zip(&deviations)
                    {
                        *sum +=
                            mean * mean + deviation * deviation - log.min(MAX_LOG_VARIANCE) - 1.0;
                    }
                }
            }
            f64::from(dot(&sums, &vec![0.5 * scale; width]))
        },
    )?;
    Ok((out, Tensor::new(&[[parts.iter().sum::<f64>() as f32]], device)?))
}

fn backward(moments: &Tensor, drawn: &Tensor, gradient: &Tensor, scale: f32) -> Result<Tensor> {
    let (rows, width) = drawn.dims2()?;
    if gpu::drives(drawn.device()) {
        let out = gpu::output((rows, 2 * width), drawn.device())?;
        launch!(sample_backward[rows * width](
            moments,
            drawn,
            gradient,
            width,
            MAX_LOG_VARIANCE,
            scale,
            &out
        ))?;
        return Ok(out);
    }
    let (moments, drawn, gradient) = (host(moments), host(drawn), host(gradient));
    let (moments, drawn, gradient) =
        (moments.slice::<f32>()?, drawn.slice::<f32>()?, gradient.slice::<f32>()?);
    let (out, _) = build(
        (rows, 2 * width),
        #[inline(always)]
        |rows, out| {
            let mut deviations = vec![0.0; width + 8];
            for (row, out) in rows.zip(out.chunks_exact_mut(2 * width)) {
                let (means, logs) = moments[2 * row * width..][..2 * width].split_at(width);
                let (drawn, gradient) =
                    (&drawn[row * width..][..width], &gradient[row * width..][..width]);
                let (of_means, of_logs) = out.split_at_mut(width);
                let kl = if row % 2 == 0 { scale } else { 0.0 };
                if kl != 0.0 {
                    fill_deviations(logs, &mut deviations);
                }
                for ((of_mean, mean), gradient) in of_means.iter_mut().zip(means).zip(gradient) {
                    *of_mean = gradient + kl * mean;
                }
                let columns = of_logs
                    .iter_mut()
                    .zip(logs)
                    .zip(means)
                    .zip(drawn)
                    .zip(gradient)
                    .zip(&deviations);
                for (((((of_log, &log), mean), drawn), gradient), deviation) in columns {
                    let slope =
                        0.5 * (gradient * (drawn - mean) + kl * (deviation * deviation - 1.0));
                    *of_log = if log <= MAX_LOG_VARIANCE { slope } else { 0.0 };
                }
            }
        },
    )?;
    Ok(out)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embed::nn::to_array;
    use candle_core::{DType, Device};
    use ndarray::Array2;

    #[test]
    fn the_noise_is_standard_normal_and_independent() {
        let standard = Tensor::zeros((40_000, 2 * 11), DType::F32, &Device::Cpu).unwrap();
        let draw =
            |key| to_array(&forward(&standard, key, 1.0).unwrap().0).unwrap().mapv(f64::from);
        let (noise, next) = (draw(1), draw(2));
        assert!(noise.mean().unwrap().abs() < 0.01);
        assert!((noise.powi(4).mean().unwrap() - 3.0).abs() < 0.1);
        let covariance = noise.t().dot(&noise) / 40_000.0 - Array2::<f64>::eye(11);
        let across_epochs = noise.t().dot(&next) / 40_000.0;
        assert!(covariance.iter().chain(&across_epochs).all(|value| value.abs() < 0.03));
    }
}
