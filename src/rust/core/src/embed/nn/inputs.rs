//! The network's input `X`, cells x features, as an operator.

use super::Tape;
use super::gpu::{self, DeviceCsr};
use super::host::{host, to_tensor};
use super::linear::product;
use super::rows::own_rows;
use crate::math::sparse::Csr;
use crate::math::tiled::Tiled;
use crate::{Progress, Result};
use candle_core::{Device, Tensor};
use ndarray::Array2;

/// From this share of non-zeros on, the dense form is both smaller and faster.
const DENSE_FROM: f64 = 0.6;

enum Factor {
    Dense(Tensor),
    Tiled(Tiled),
    /// Sums of short segments of the rows, then of each row's segments.
    Segmented(DeviceCsr, DeviceCsr),
}

impl Factor {
    fn sparse(matrix: Csr, device: &Device, progress: &Progress) -> Result<Self> {
        if gpu::drives(device) {
            let (segments, totals) = DeviceCsr::segmented(matrix, device)?;
            return Ok(Self::Segmented(segments, totals));
        }
        Tiled::new(&matrix, progress).map(Self::Tiled)
    }

    fn times(&self, dense: &Tensor) -> Result<Tensor> {
        match self {
            Self::Dense(matrix) => product(matrix, dense),
            Self::Segmented(segments, totals) => {
                totals.product(&segments.product(dense, None)?, None)
            }
            Self::Tiled(matrix) => {
                let width = dense.dim(1)?;
                let values = matrix.product(host(dense).slice()?, width);
                Ok(Tensor::from_vec(values, (matrix.rows(), width), dense.device())?)
            }
        }
    }
}

pub(crate) struct Inputs {
    plain: Factor,
    transposed: Factor,
    pub columns: usize,
    pub(super) squared_norm: f64,
    /// Every cell's own row in a paired matrix.
    pub(super) own_rows: Tensor,
}

impl Inputs {
    pub fn sparse(matrix: Csr, device: &Device, progress: &Progress) -> Result<Self> {
        if matrix.entries.len() as f64 >= DENSE_FROM * (matrix.rows() * matrix.columns) as f64 {
            return Self::dense(matrix.to_dense(), device);
        }
        Ok(Self {
            columns: matrix.columns,
            squared_norm: matrix.entries.iter().map(|entry| f64::from(entry.value).powi(2)).sum(),
            own_rows: own_rows(0..matrix.rows(), device)?,
            transposed: Factor::sparse(matrix.transposed(), device, progress)?,
            plain: Factor::sparse(matrix, device, progress)?,
        })
    }

    pub fn dense(matrix: Array2<f32>, device: &Device) -> Result<Self> {
        let squared_norm = matrix.iter().map(|&value| f64::from(value).powi(2)).sum();
        let ((cells, columns), matrix) = (matrix.dim(), to_tensor(matrix, device)?);
        Ok(Self {
            columns,
            squared_norm,
            own_rows: own_rows(0..cells, device)?,
            transposed: Factor::Dense(matrix.t()?),
            plain: Factor::Dense(matrix),
        })
    }

    /// Makes the rows those of some `cells`, which ascend, as the target of a reconstruction.
    pub fn of_cells(self, cells: &[usize]) -> Result<Self> {
        Ok(Self { own_rows: own_rows(cells.iter().copied(), self.own_rows.device())?, ..self })
    }

    pub(super) fn times(&self, dense: &Tensor) -> Result<Tensor> {
        self.plain.times(dense)
    }

    pub(super) fn transposed_times(&self, dense: &Tensor) -> Result<Tensor> {
        self.transposed.times(dense)
    }
}

impl<'a> Tape<'a> {
    /// `X weights`.
    pub fn project(&mut self, inputs: &'a Inputs, weights: &Tensor) -> Result<Tensor> {
        let input = weights.id();
        self.record(inputs.times(weights)?, move |gradient, gradients| {
            gradients.add(input, inputs.transposed_times(&gradient)?)
        })
    }
}
