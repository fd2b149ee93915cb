//! A sparse matrix in GPU memory.

use super::{launch, output};
use crate::math::sparse::{Csr, Entry};
use crate::{Error, Result};
use candle_core::{Device, Tensor};

/// Entries that one thread sums. A gene's row can hold an entry for every cell.
const SEGMENT: usize = 256;

pub(in crate::embed::nn) struct DeviceCsr {
    offsets: Tensor,
    columns: Tensor,
    values: Tensor,
}

impl DeviceCsr {
    pub fn new(matrix: &Csr, device: &Device) -> Result<Self> {
        u32::try_from(matrix.entries.len()).map_err(|_| Error::GpuMemory)?;
        Ok(Self {
            offsets: Tensor::from_iter(matrix.offsets.iter().map(|&offset| offset as u32), device)?,
            columns: Tensor::from_iter(matrix.entries.iter().map(|entry| entry.column), device)?,
            values: Tensor::from_iter(matrix.entries.iter().map(|entry| entry.value), device)?,
        })
    }

    /// Factors `matrix` as `totals * segments`, where no row of `segments` is long.
    pub fn segmented(matrix: Csr, device: &Device) -> Result<(Self, Self)> {
        let (mut starts, mut totals) = (Vec::new(), Csr::empty(0));
        for row in matrix.offsets.windows(2) {
            let first = starts.len();
            starts.extend((row[0]..row[1]).step_by(SEGMENT));
            totals.push_row((first..starts.len()).map(|segment| Entry::new(segment, 1.0)));
        }
        totals.columns = starts.len();
        starts.push(matrix.entries.len());
        Ok((Self::new(&Csr { offsets: starts, ..matrix }, device)?, Self::new(&totals, device)?))
    }

    pub fn rows(&self) -> usize {
        self.offsets.elem_count() - 1
    }

    /// `self * x`, plus `bias` repeated along each row.
    pub fn product(&self, x: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let (width, period) = (x.dim(1)?, bias.map_or(0, |bias| bias.elem_count()));
        let out = output((self.rows(), width), x.device())?;
        let Self { offsets, columns, values } = self;
        launch!(sparse_product[out.elem_count()](
            offsets,
            columns,
            values,
            x,
            width,
            bias.unwrap_or(x),
            period,
            &out
        ))?;
        Ok(out)
    }
}
