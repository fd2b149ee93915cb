//! The graph operator: one step of averaging over spatial neighbours.

use super::Tape;
use super::gpu::{self, DeviceCsr};
use super::host::host;
use super::linear::column_sums;
use crate::Result;
use crate::math::propagate::propagate;
use crate::math::sparse::{Csr, Entry};
use crate::space::smoothing::averaging_weights;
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

    /// See [`averaging_weights`].
    pub fn averaging(adjacency: &Csr, step: f32, device: &Device) -> Result<Self> {
        Self::of_weights(averaging_weights(adjacency, step), device)
    }

    fn of_weights(matrix: Csr, device: &Device) -> Result<Self> {
        Ok(Self(match gpu::drives(device) {
            true => Stored::Device(DeviceCsr::new(&matrix, device)?),
            false => Stored::Host(matrix),
        }))
    }

    /// A paired `x` is read as one wide row for each cell.
    fn apply(&self, x: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let matrix = match &self.0 {
            Stored::Device(matrix) => {
                let wide = x.reshape((matrix.rows(), ()))?;
                return Ok(matrix.product(&wide, bias)?.reshape(x.shape())?);
            }
            Stored::Host(matrix) => matrix,
        };
        let width = x.elem_count() / matrix.rows();
        let bias = match bias {
            Some(bias) => host(bias).slice::<f32>()?.repeat(width / bias.elem_count()),
            None => vec![0.0; width],
        };
        let product = propagate(matrix, host(x).slice()?, &bias);
        Ok(Tensor::from_vec(product, x.shape(), &Device::Cpu)?)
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
