//! The graph operator: one step of averaging over spatial neighbours.

use super::Tape;
use super::gpu::{self, DeviceCsr};
use super::host::{build, host};
use super::linear::column_sums;
use crate::Result;
use crate::sparse::{Csr, Entry};
use candle_core::{Device, Tensor};

/// A symmetric matrix of weights.
pub(crate) struct Graph(Stored);

enum Stored {
    Host(Csr),
    Device(DeviceCsr),
}

impl Graph {
    /// `D^-1/2 B D^-1/2`, for `B = edge_weight * adjacency + own_weight * I` with row sums `D`.
    pub fn new(
        adjacency: &Csr,
        edge_weight: f32,
        own_weight: f32,
        device: &Device,
    ) -> Result<Self> {
        let degree = |row: &[Entry]| own_weight + edge_weight * row.len() as f32;
        let scales: Vec<f32> =
            adjacency.iter().map(|row| degree(row).max(1e-12).sqrt().recip()).collect();
        let mut matrix = Csr::empty(adjacency.columns);
        for (cell, row) in adjacency.iter().enumerate() {
            let weights =
                row.iter().map(|edge| (edge.index(), edge_weight)).chain([(cell, own_weight)]);
            matrix.push_row(
                weights.map(|(other, weight)| {
                    Entry::new(other, weight * (scales[cell] * scales[other]))
                }),
            );
        }
        Self::of_weights(matrix, device)
    }

    /// A share `step` of the way from a cell to the mean of its neighbourhood. Metropolis weights
    /// make the rows sum to one, so that a cell's number of neighbours leaves no trace.
    pub fn averaging(adjacency: &Csr, step: f32, device: &Device) -> Result<Self> {
        let mut matrix = Csr::empty(adjacency.columns);
        for (cell, row) in adjacency.iter().enumerate() {
            let weights = row.iter().map(|edge| {
                let crowd = 1 + row.len().max(adjacency.row(edge.index()).len());
                Entry::new(edge.index(), step / crowd as f32)
            });
            let own = 1.0 - weights.clone().map(|edge| edge.value).sum::<f32>();
            matrix.push_row(weights.chain([Entry::new(cell, own)]));
        }
        Self::of_weights(matrix, device)
    }

    fn of_weights(matrix: Csr, device: &Device) -> Result<Self> {
        Ok(Self(match gpu::drives(device) {
            true => Stored::Device(DeviceCsr::new(&matrix, device)?),
            false => Stored::Host(matrix),
        }))
    }

    /// A paired `x` is read as one wide row for each cell.
    pub fn apply(&self, x: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let matrix = match &self.0 {
            Stored::Device(matrix) => {
                let wide = x.reshape((matrix.rows(), ()))?;
                return Ok(matrix.product(&wide, bias)?.reshape(x.shape())?);
            }
            Stored::Host(matrix) => matrix,
        };
        let (values, width) = (host(x), x.elem_count() / matrix.rows());
        let values = values.slice::<f32>()?;
        let start = match bias {
            Some(bias) => host(bias).slice::<f32>()?.repeat(width / bias.elem_count()),
            None => vec![0.0; width],
        };
        let (out, _) = build(
            (matrix.rows(), width),
            #[inline(always)]
            |cells, out| {
                for (cell, out) in cells.zip(out.chunks_exact_mut(width)) {
                    match width {
                        0..8 => weighted_sum::<1>(matrix.row(cell), values, &start, out),
                        8..56 => weighted_sum::<8>(matrix.row(cell), values, &start, out),
                        56..=112 => weighted_sum::<56>(matrix.row(cell), values, &start, out),
                        _ => weighted_sum::<64>(matrix.row(cell), values, &start, out),
                    }
                }
            },
        )?;
        Ok(out.reshape(x.shape())?)
    }
}

/// Sums `SPAN` columns at a time in registers. The last span overlaps the one before it.
#[inline(always)]
fn weighted_sum<const SPAN: usize>(edges: &[Entry], x: &[f32], start: &[f32], out: &mut [f32]) {
    let width = out.len();
    for first in (0..width).step_by(SPAN) {
        let first = first.min(width - SPAN);
        let mut sums = [0.0; SPAN];
        sums.copy_from_slice(&start[first..][..SPAN]);
        for edge in edges {
            let terms = &x[edge.index() * width + first..][..SPAN];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += edge.value * term);
        }
        out[first..][..SPAN].copy_from_slice(&sums);
    }
}

impl<'a> Tape<'a> {
    /// `S x + bias`, for a plain or a paired `x`.
    pub fn propagate(&mut self, graph: &'a Graph, x: &Tensor, bias: &Tensor) -> Result<Tensor> {
        let (input, bias_id) = (x.id(), bias.id());
        self.record(graph.apply(x, Some(bias))?, move |gradient, gradients| {
            gradients.add(bias_id, column_sums(&gradient)?)?;
            gradients.add(input, graph.apply(&gradient, None)?)
        })
    }
}
