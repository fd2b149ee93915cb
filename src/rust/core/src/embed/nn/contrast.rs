//! The discriminator of Deep Graph Infomax, with stDGCC's cosine term.

use super::Tape;
use super::gpu::{self, launch};
use super::host::{build, dot, host, rows_of};
use super::linear::{column_sums, product};
use crate::Result;
use crate::math::parallel::{build_rows, runs};
use candle_core::Tensor;

/// For each paired row: its share of the loss, and the loss's slope along the probe, along the
/// cell's other row and along the row itself.
const TERMS: usize = 4;
const MIN_NORM: f32 = 1e-8;
/// Rows that are closer to parallel than this cost no more, and get no gradient.
const MIN_GAP: f32 = 1e-6;

impl Tape<'_> {
    /// With `v = critic sigmoid(mean h)`, adds `weight` times the mean of
    /// `softplus(-h v) + softplus(h' v)`, and of `-log(1 - cos(h, h'))` if `cosine` is set.
    pub fn contrast(
        &mut self,
        paired: &Tensor,
        critic: &Tensor,
        weight: f32,
        cosine: bool,
    ) -> Result<()> {
        let (rows, width) = paired.dims2()?;
        let cells = rows / 2;
        let sums = column_sums(&paired.reshape((cells, 2 * width))?)?.narrow(1, 0, width)?;
        let summary = candle_nn::ops::sigmoid(&(sums / cells as f64)?)?;
        let probe = product(&summary, &critic.t()?)?;
        let terms = row_terms(paired, &probe, weight / cells as f32, cosine)?;

        let of_probe = product(&terms.t()?, paired)?.narrow(0, 1, 1)?;
        let steepness = ((&summary - summary.sqr()?)? / cells as f64)?;
        let of_own_rows = (product(&of_probe, critic)? * steepness)?;
        self.gradients.add(critic.id(), product(&of_probe.t()?, &summary)?)?;
        self.gradients.add(paired.id(), row_gradients(paired, &terms, &probe, &of_own_rows)?)?;
        self.add_loss(column_sums(&terms)?.narrow(1, 0, 1)?)
    }
}

/// `softplus(sign * logit)` and its slope. The floor keeps slow subnormal numbers out.
#[inline(always)]
fn softplus(sign: f32, logit: f32) -> (f32, f32) {
    let (x, tail) = (sign * logit, (-logit.abs()).max(-30.0).exp());
    (x.max(0.0) + (1.0 + tail).ln(), sign * if x > 0.0 { 1.0 } else { tail } / (1.0 + tail))
}

fn row_terms(paired: &Tensor, probe: &Tensor, scale: f32, cosine: bool) -> Result<Tensor> {
    let ((rows, width), device) = (paired.dims2()?, paired.device());
    if gpu::drives(device) {
        let out = gpu::output((rows, TERMS), device)?;
        launch!(contrast_terms[rows](
            paired,
            probe,
            width,
            scale,
            usize::from(cosine),
            MIN_NORM,
            MIN_GAP,
            &out
        ))?;
        return Ok(out);
    }
    let (paired, probe) = (host(paired), host(probe));
    let (paired, probe) = (paired.slice::<f32>()?, probe.slice::<f32>()?);
    let (terms, _) = build_rows(
        (rows / 2, 2 * TERMS),
        256,
        #[inline(always)]
        |cells, out| {
            for (out, both) in
                out.chunks_exact_mut(2 * TERMS).zip(rows_of(paired, cells, 2 * width))
            {
                let (own, shuffled) = both.split_at(width);
                (out[0], out[1]) = softplus(-1.0, dot(own, probe));
                (out[TERMS], out[TERMS + 1]) = softplus(1.0, dot(shuffled, probe));
                if cosine {
                    let norms = [dot(own, own), dot(shuffled, shuffled)]
                        .map(|square| square.sqrt().max(MIN_NORM));
                    let cos = dot(own, shuffled) / (norms[0] * norms[1]);
                    let slope = if 1.0 - cos > MIN_GAP { 1.0 / (1.0 - cos) } else { 0.0 };
                    out[0] -= (1.0 - cos).max(MIN_GAP).ln();
                    for (out, norm) in out.chunks_exact_mut(TERMS).zip(norms) {
                        (out[2], out[3]) =
                            (slope / (norms[0] * norms[1]), -slope * cos / (norm * norm));
                    }
                }
                out.iter_mut().for_each(|term| *term *= scale);
            }
        },
    );
    Ok(Tensor::from_vec(terms, (rows, TERMS), device)?)
}

fn row_gradients(
    paired: &Tensor,
    terms: &Tensor,
    probe: &Tensor,
    of_own_rows: &Tensor,
) -> Result<Tensor> {
    let (rows, width) = paired.dims2()?;
    if gpu::drives(paired.device()) {
        let out = gpu::output((rows, width), paired.device())?;
        launch!(contrast_gradient[rows * width](paired, terms, probe, of_own_rows, width, &out))?;
        return Ok(out);
    }
    let (paired, terms, probe, shared) =
        (host(paired), host(terms), host(probe), host(of_own_rows));
    let (paired, probe, shared) =
        (paired.slice::<f32>()?, probe.slice::<f32>()?, shared.slice::<f32>()?);
    let terms = runs::<TERMS, _>(terms.slice::<f32>()?);
    let (out, _) = build(
        (rows, width),
        #[inline(always)]
        |rows, out| {
            for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
                let [_, along_probe, along_other, along_self] = terms[row];
                let is_own = f32::from(row % 2 == 0);
                for ((out, probe), shared) in out.iter_mut().zip(probe).zip(shared) {
                    *out = along_probe * probe + is_own * shared;
                }
                if along_other != 0.0 {
                    let both = paired[(row ^ 1) * width..].iter().zip(&paired[row * width..]);
                    for (out, (other, value)) in out.iter_mut().zip(both) {
                        *out += along_other * other + along_self * value;
                    }
                }
            }
        },
    )?;
    Ok(out)
}
