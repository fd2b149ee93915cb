//! SpaceFlow's spatial penalty: cells that are far apart in the tissue should not embed together.

use super::Tape;
use super::gpu::{self, launch};
use super::host::{dot, host, to_tensor};
use super::rows::{gather, own_rows};
use crate::Result;
use crate::math::dense::{matrix, product_into};
use crate::math::distance::{Panels, point};
use crate::math::parallel::build_rows;
use candle_core::{Device, Tensor};
use ndarray::{Array2, ArrayView2, s};
use std::ops::Range;

/// Rows closer than this share of their length differ by rounding, which gives no direction.
const COINCIDENT: f32 = 1e-5;

/// The cells of one epoch's penalty. It covers every ordered pair within each group.
pub(crate) struct PairCells {
    cells: Vec<usize>,
    positions: Array2<f32>,
    /// Each cell's group, as a range of `cells`.
    partners: Vec<Range<usize>>,
}

impl PairCells {
    /// The cells ascend, through all the groups.
    pub fn new(groups: &[Vec<usize>], positions: &[[f32; 3]]) -> Self {
        let (cells, mut partners) = (groups.concat(), Vec::new());
        for group in groups {
            let range = partners.len()..partners.len() + group.len();
            partners.resize(range.end, range.clone());
        }
        let positions = Array2::from(cells.iter().map(|&cell| positions[cell]).collect::<Vec<_>>());
        Self { cells, positions, partners }
    }
}

impl Tape<'_> {
    /// Adds `weight` times the mean of `ds (1 - dz)`: the distances of a pair in space and in the
    /// embedding, each divided by its largest value.
    pub fn spatial_penalty(
        &mut self,
        paired: &Tensor,
        pairs: &PairCells,
        weight: f32,
    ) -> Result<()> {
        let rows = own_rows(pairs.cells.iter().copied(), paired.device())?;
        let points = gather(paired, &rows, paired.dim(1)?)?;
        let scale = weight / pairs.partners.iter().map(Range::len).sum::<usize>() as f32;
        let (loss, gradient) = match gpu::drives(paired.device()) {
            true => on_gpu(&points, pairs, scale)?,
            false => on_cpu(host(&points).view()?, pairs, scale)?,
        };
        self.add_to_rows(paired, &rows, &gradient)?;
        self.add_loss(loss)
    }
}

fn on_gpu(points: &Tensor, pairs: &PairCells, scale: f32) -> Result<(Tensor, Tensor)> {
    let ((count, width), device) = (points.dims2()?, points.device());
    let bounds = pairs.partners.iter().flat_map(|range| [range.start as u32, range.len() as u32]);
    let bounds = Tensor::from_vec(bounds.collect(), (count, 2), device)?;
    let positions = to_tensor(pairs.positions.clone(), device)?;
    let most = pairs.partners.iter().map(Range::len).max().unwrap_or(0);
    let output = |shape| gpu::output(shape, device);
    let (ds, dz, by_cell) = (output((most, count))?, output((most, count))?, output((count, 5))?);
    let (overall, gradient) = (output((1, 5))?, output((count, width))?);
    launch!(pair_distances[most * count](points, &positions, &bounds, count, width, &ds, &dz))?;
    launch!(pair_sums[count](&ds, &dz, &bounds, count, &by_cell))?;
    launch!(pair_totals[1](&by_cell, count, scale, &overall))?;
    launch!(pair_gradient[count * width](
        points, &ds, &dz, &bounds, &overall, count, width, COINCIDENT, &gradient
    ))?;
    Ok((overall.narrow(1, 0, 1)?, gradient))
}

/// Sums and maxima of the unscaled distances.
#[derive(Clone, Copy, Default)]
struct Totals {
    ds: f64,
    ds_dz: f64,
    max_ds: f32,
    max_dz: f32,
    farthest: (usize, usize),
}

impl Totals {
    fn merge(self, other: Self) -> Self {
        let winner = if other.max_dz > self.max_dz { other } else { self };
        Self {
            ds: self.ds + other.ds,
            ds_dz: self.ds_dz + other.ds_dz,
            max_ds: self.max_ds.max(other.max_ds),
            ..winner
        }
    }
}

fn on_cpu(points: ArrayView2<f32>, pairs: &PairCells, scale: f32) -> Result<(Tensor, Tensor)> {
    let (embedded, placed) = (Panels::new(points), Panels::new(pairs.positions.view()));
    let ones = vec![1.0; points.nrows()];
    // Row i becomes the sum over j of (ds / dz) (z_i - z_j), half the gradient of the sum of ds dz.
    let (pulls, parts) = build_rows(
        points.dim(),
        48,
        #[inline(always)]
        |anchors, out| {
            let span = pairs.partners[anchors.start].start..pairs.partners[anchors.end - 1].end;
            let mut ratios = vec![0.0; anchors.len() * span.len()];
            let (mut totals, mut ds, mut dz) = (Totals::default(), Vec::new(), Vec::new());
            for (anchor, ratios) in anchors.clone().zip(ratios.chunks_exact_mut(span.len())) {
                let partners = pairs.partners[anchor].clone();
                placed.to_range(point(pairs.positions.view(), anchor), partners.clone(), &mut ds);
                embedded.to_range(point(points, anchor), partners.clone(), &mut dz);
                let floor = COINCIDENT * dot(point(points, anchor), point(points, anchor)).sqrt();
                let ratios = &mut ratios[partners.start - span.start..];
                for ((ds, dz), ratio) in ds.iter_mut().zip(&mut dz).zip(&mut *ratios) {
                    (*ds, *dz) = (ds.sqrt(), dz.sqrt());
                    *ratio = if *dz > floor { -*ds / *dz } else { 0.0 };
                }
                ratios[anchor - partners.start] =
                    -dot(&ratios[..partners.len()], &ones[..partners.len()]);
                let max_dz = largest(&dz);
                let farthest =
                    (max_dz > totals.max_dz).then(|| dz.iter().position(|&dz| dz == max_dz));
                totals = totals.merge(Totals {
                    ds: dot(&ds, &ones[..ds.len()]).into(),
                    ds_dz: dot(&ds, &dz).into(),
                    max_ds: largest(&ds),
                    max_dz,
                    farthest: (anchor, partners.start + farthest.flatten().unwrap_or(0)),
                });
            }
            product_into(
                out,
                matrix((anchors.len(), span.len()), ratios).view(),
                points.slice(s![span, ..]),
            );
            totals
        },
    );
    let totals = parts.into_iter().fold(Totals::default(), Totals::merge);
    let inverse = |largest: f32| if largest > 0.0 { 1.0 / f64::from(largest) } else { 0.0 };
    let (scale, per_dz) = (f64::from(scale) * inverse(totals.max_ds), inverse(totals.max_dz));
    let mut gradient = matrix(points.dim(), pulls) * (-2.0 * scale * per_dz) as f32;
    // The largest distance divides all the others, so its two ends get a gradient for that too.
    let (a, b) = totals.farthest;
    let stretch =
        (&points.row(a) - &points.row(b)) * (scale * totals.ds_dz * per_dz.powi(3)) as f32;
    gradient.row_mut(a).scaled_add(1.0, &stretch);
    gradient.row_mut(b).scaled_add(-1.0, &stretch);
    let loss = (scale * (totals.ds - totals.ds_dz * per_dz)) as f32;
    Ok((Tensor::new(&[[loss]], &Device::Cpu)?, to_tensor(gradient, &Device::Cpu)?))
}

/// Non-negative floats order as their bits do, and an integer maximum vectorises.
#[inline(always)]
fn largest(values: &[f32]) -> f32 {
    f32::from_bits(values.iter().fold(0, |top, value| top.max(value.to_bits())))
}
