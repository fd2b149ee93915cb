//! Normalised values, regrouped by gene.

use crate::features::Counts;
use crate::math::parallel::blocks;
use crate::{Progress, Result};
use rayon::prelude::*;

/// What each cell's counts are scaled to.
const LIBRARY_SIZE: f64 = 1e4;

/// Some genes of some cells, whose values are not logged.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub counts: Counts<'a>,
    /// No gene is listed twice.
    pub genes: &'a [usize],
    /// The depth of each column of the matrix, where that is not the sum of all its genes.
    pub depths: Option<&'a [f64]>,
}

/// A run of cells, compressed by gene.
struct CellRun {
    offsets: Vec<usize>,
    cells: Vec<u32>,
    values: Vec<f64>,
}

/// The positive values of a selection. Counts are scaled but not logged, which keeps their order
/// and spares a logarithm for each.
pub struct ByGene {
    blocks: Vec<CellRun>,
    pub(super) genes: usize,
    /// Of each selected cell.
    pub(crate) depths: Vec<f64>,
}

impl ByGene {
    pub fn new(selection: Selection, progress: &Progress) -> Result<Self> {
        progress.begin("Testing genes")?;
        let genes = selection.genes.len();
        let mut slots = vec![None; selection.counts.matrix.genes];
        selection.genes.iter().zip(0_u32..).for_each(|(&gene, slot)| slots[gene] = Some(slot));
        let counts = |cell: usize| selection.counts.cell(cell);
        let chosen =
            |cell| counts(cell).filter_map(|(gene, value)| Some((slots[gene]? as usize, value)));
        // Enough values for each gene to outweigh its offset, and few enough to stay in cache.
        let stored_per_cell =
            selection.counts.matrix.values.len() / selection.counts.matrix.offsets.len();
        let block = ((64 * genes).max(1 << 17) / stored_per_cell.max(1)).max(1);
        let blocks = blocks(selection.counts.cells(), block).map(|range| {
            progress.check()?;
            let mut offsets = vec![0; genes + 1];
            range.clone().flat_map(chosen).for_each(|(gene, _)| offsets[gene + 1] += 1);
            (0..genes).for_each(|gene| offsets[gene + 1] += offsets[gene]);
            let (mut cells, mut values) = (vec![0; offsets[genes]], vec![0.0; offsets[genes]]);
            let mut next = offsets.clone();
            let mut depths = Vec::with_capacity(range.len());
            for cell in range {
                let total: f64 = match selection.depths {
                    Some(depths) => depths[selection.counts.columns[cell]],
                    None => counts(cell).map(|(_, value)| value).sum(),
                };
                depths.push(total);
                for (gene, value) in chosen(cell) {
                    cells[next[gene]] = cell as u32;
                    // Dividing first makes equal shares tie exactly, as 1 / 3 and 2 / 6 must.
                    values[next[gene]] = value / total * LIBRARY_SIZE;
                    next[gene] += 1;
                }
            }
            Ok((CellRun { offsets, cells, values }, depths))
        });
        let (blocks, depths): (_, Vec<Vec<f64>>) = blocks.collect::<Result<_>>()?;
        Ok(Self { blocks, genes, depths: depths.concat() })
    }

    /// A gene's `(value, cell)` pairs, by cell.
    pub(crate) fn entries(&self, gene: usize) -> impl Iterator<Item = (f64, usize)> {
        self.blocks.iter().flat_map(move |block| {
            let range = block.offsets[gene]..block.offsets[gene + 1];
            let cells = block.cells[range.clone()].iter().map(|&cell| cell as usize);
            block.values[range].iter().copied().zip(cells)
        })
    }

    /// The count behind a cell's value.
    pub(super) fn count(&self, value: f64, cell: usize) -> f64 {
        value * self.depths[cell] * LIBRARY_SIZE.recip()
    }
}
