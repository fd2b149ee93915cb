//! The network's input for every cell, read from the counts a block at a time.

use crate::dense::select;
use crate::expression::{Normaliser, Source};
use crate::ops::Features;
use crate::order::inverse;
use crate::pca::Frame;
use crate::space::Layout;
use crate::sparse::Csr;
use crate::{Progress, Result};
use candle_core::Device;
use ndarray::Array2;

/// Cells whose counts are held at once.
const BLOCK: usize = 32_768;

/// In the layout's order.
pub(crate) enum Input {
    Genes(Csr),
    Components(Array2<f32>),
}

impl Input {
    /// Also says whether each cell has any count. The source is read in its own order, once.
    pub fn read(
        source: &dyn Source,
        layout: &Layout,
        (normaliser, frame): (&Normaliser, Option<&Frame>),
        progress: &Progress,
    ) -> Result<(Self, Vec<bool>)> {
        let (rows, cells) = (inverse(&layout.order), layout.order.len());
        let mut scores = Array2::zeros((cells, frame.map_or(0, |frame| frame.axes.ncols())));
        let (mut parts, mut has_counts) = (Vec::new(), vec![false; cells]);
        for (rows, first) in rows.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
            progress.report("Reading the counts", first / BLOCK, cells.div_ceil(BLOCK))?;
            source.visit(
                &(first..first + rows.len()).collect::<Vec<_>>(),
                &mut |counts, columns| {
                    let values = normaliser.apply(counts, columns, progress)?;
                    rows.iter()
                        .zip(values.iter())
                        .for_each(|(&row, genes)| has_counts[row] = !genes.is_empty());
                    match frame {
                        Some(frame) => {
                            let block = frame.project_sparse(&values, progress)?;
                            rows.iter()
                                .zip(block.rows())
                                .for_each(|(&row, own)| scores.row_mut(row).assign(&own));
                        }
                        None => parts.push(values),
                    }
                    Ok(())
                },
            )?;
        }
        let input = match frame {
            Some(_) => Self::Components(scores),
            None => Self::Genes(Csr::stacked(normaliser.genes.len(), parts).select(&layout.order)),
        };
        Ok((input, has_counts))
    }

    pub fn components(&self) -> Option<&Array2<f32>> {
        match self {
            Self::Genes(_) => None,
            Self::Components(scores) => Some(scores),
        }
    }

    pub(super) fn features(
        &self,
        cells: &[usize],
        device: &Device,
        progress: &Progress,
    ) -> Result<Features> {
        match self {
            Self::Genes(values) => Features::sparse(values.select(cells), device, progress),
            Self::Components(scores) => Features::dense(select(scores.view(), cells), device),
        }
    }
}
