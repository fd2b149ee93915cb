//! Moving whole rows: the shuffle, and the gathers of the losses.

use super::Tape;
use super::gpu::{self, launch};
use super::host::{build, host, mutate, rows_of};
use crate::Result;
use crate::math::parallel::block_rows;
use candle_core::{Device, Tensor};
use rayon::prelude::*;

/// One epoch's permutation of the cells, as row indices.
pub(crate) struct Shuffle {
    /// The cell of each paired row.
    sources: Tensor,
    /// The two paired rows of each cell.
    targets: Tensor,
}

impl Shuffle {
    /// Cell `i` is paired with the values of cell `permutation[i]`.
    pub fn new(permutation: &[u32], device: &Device) -> Result<Self> {
        let cells = permutation.len();
        let (mut sources, mut targets) = (vec![0; 2 * cells], vec![0; 2 * cells]);
        for (cell, &donor) in permutation.iter().enumerate() {
            (sources[2 * cell], sources[2 * cell + 1]) = (cell as u32, donor);
            targets[2 * cell] = 2 * cell as u32;
            targets[2 * donor as usize + 1] = 2 * cell as u32 + 1;
        }
        Ok(Self {
            sources: Tensor::from_vec(sources, (2 * cells, 1), device)?,
            targets: Tensor::from_vec(targets, (cells, 2), device)?,
        })
    }
}

/// The rows that hold these cells' own values in a paired matrix.
pub(super) fn own_rows(
    cells: impl ExactSizeIterator<Item = usize>,
    device: &Device,
) -> Result<Tensor> {
    let shape = (cells.len(), 1);
    Ok(Tensor::from_vec(cells.map(|cell| 2 * cell as u32).collect(), shape, device)?)
}

impl Tape<'_> {
    /// Follows each row by the row that the shuffle gives its cell.
    pub fn pair(&mut self, x: &Tensor, shuffle: &Shuffle) -> Result<Tensor> {
        let (input, width, targets) = (x.id(), x.dim(1)?, shuffle.targets.clone());
        self.record(gather(x, &shuffle.sources, width)?, move |gradient, gradients| {
            gradients.add(input, gather(&gradient, &targets, width)?)
        })
    }

    /// Adds the leading columns of `change` to some ascending `rows` of the gradient of `of`.
    pub(super) fn add_to_rows(
        &mut self,
        of: &Tensor,
        rows: &Tensor,
        change: &Tensor,
    ) -> Result<()> {
        let gradient = self.gradients.take(of.id()).map_or_else(|| of.zeros_like(), Ok)?;
        scatter_add(&gradient, rows, change)?;
        self.gradients.add(of.id(), gradient)
    }
}

/// Row `i` is the sum of the rows of `x` that row `i` of `indices` lists, padded with ones.
pub(super) fn gather(x: &Tensor, indices: &Tensor, padded: usize) -> Result<Tensor> {
    let (width, (count, terms)) = (x.dim(1)?, indices.dims2()?);
    if gpu::drives(x.device()) {
        let out = gpu::output((count, padded), x.device())?;
        launch!(gather[out.elem_count()](x, width, indices, terms, padded, &out))?;
        return Ok(out);
    }
    let (x, indices) = (host(x), host(indices));
    let (x, indices) = (x.slice::<f32>()?, indices.slice::<u32>()?);
    let (out, _) = build(
        (count, padded),
        #[inline(always)]
        |rows, out| {
            for (out, sources) in out.chunks_exact_mut(padded).zip(rows_of(indices, rows, terms)) {
                let row = |source: u32| &x[source as usize * width..][..width];
                out[..width].copy_from_slice(row(sources[0]));
                for &source in &sources[1..] {
                    out.iter_mut().zip(row(source)).for_each(|(sum, value)| *sum += value);
                }
                out[width..].fill(1.0);
            }
        },
    )?;
    Ok(out)
}

fn scatter_add(target: &Tensor, rows: &Tensor, change: &Tensor) -> Result<()> {
    let (width, (count, padded)) = (target.dim(1)?, change.dims2()?);
    if gpu::drives(target.device()) {
        return launch!(scatter_add[count * width](change, padded, rows, width, target));
    }
    let (rows, change, block) = (host(rows), host(change), block_rows(width));
    let (rows, change) = (rows.slice::<u32>()?, change.slice::<f32>()?);
    mutate(target, |target| {
        target.par_chunks_mut(block * width).enumerate().for_each(|(index, target)| {
            let before = |block_index: usize| {
                rows.partition_point(|&row| (row as usize) < block_index * block)
            };
            for slot in before(index)..before(index + 1) {
                let sums = &mut target[(rows[slot] as usize - index * block) * width..][..width];
                sums.iter_mut()
                    .zip(&change[slot * padded..])
                    .for_each(|(sum, value)| *sum += value);
            }
        });
        Ok(())
    })
}
