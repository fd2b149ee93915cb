//! Sums over cells for every gene, which visit only the values other than zero.

use super::Counts;
use crate::math::parallel::{blocks, runs, sum_in_order};
use crate::{Progress, Result};
use rayon::prelude::*;

#[derive(Clone, Copy)]
pub(super) struct Moments {
    pub mean: f64,
    pub variance: f64,
}

impl Counts<'_> {
    /// For each gene, the sum of `terms(cell, gene, value)`.
    pub(super) fn gene_sums<const N: usize>(
        &self,
        progress: &Progress,
        terms: impl Fn(usize, usize, f64) -> [f64; N] + Sync,
    ) -> Result<Vec<[f64; N]>> {
        let parts = blocks(self.cells(), self.cells().div_ceil(32).max(256)).map(|cells| {
            let mut sums = vec![0.0; self.matrix.genes * N];
            for cell in cells {
                progress.check()?;
                for (gene, value) in self.cell(cell) {
                    let slots = sums[gene * N..].iter_mut();
                    slots.zip(terms(cell, gene, value)).for_each(|(sum, term)| *sum += term);
                }
            }
            Ok(sums)
        });
        Ok(runs(&sum_in_order(parts.collect::<Result<_>>()?)).to_vec())
    }

    /// Of `transform(cell, value)`, which must keep a zero.
    pub(super) fn moments(
        &self,
        genes: &[usize],
        progress: &Progress,
        transform: impl Fn(usize, f64) -> f64 + Sync,
    ) -> Result<Vec<Moments>> {
        let sums = self.gene_sums(progress, |cell, _, value| {
            let value = transform(cell, value);
            [value, value * value]
        })?;
        let cells = self.cells() as f64;
        let moments = genes.iter().map(|&gene| {
            let [sum, squares] = sums[gene];
            let spread = squares - sum * sum / cells;
            // What is left of a constant gene is rounding error.
            let variance = if spread > 1e-12 * squares { spread / (cells - 1.0) } else { 0.0 };
            Moments { mean: sum / cells, variance }
        });
        Ok(moments.collect())
    }
}
