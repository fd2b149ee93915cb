//! A test of each gene for a spatial pattern, which depth alone cannot pass.
//!
//! A cell's excess is its count less its sample's mean share of its depth, over the root of that
//! depth. Without a pattern, the products of neighbours' excesses are zero on average, and their
//! squares add up to the variance of their sum.

use super::Counts;
use crate::math::parallel::{blocks, sum_in_order};
use crate::math::sparse::Csr;
use crate::{Progress, Result};
use rayon::prelude::*;
use std::ops::Range;

/// For each gene, that sum in standard errors. `samples` are runs of the cells.
pub(super) fn evidence(
    counts: Counts,
    adjacency: &Csr,
    samples: &[Range<usize>],
    progress: &Progress,
) -> Result<Vec<f64>> {
    let genes = counts.matrix.genes;
    let total = |cell| counts.cell(cell).map(|(_, count)| count).sum();
    let depths: Vec<f64> = (0..counts.cells()).into_par_iter().map(total).collect();
    let roots: Vec<f64> = depths.iter().map(|depth| depth.sqrt()).collect();
    let (mut sums, mut variances) = (vec![0.0; genes], vec![0.0; genes]);
    for sample in samples {
        let own = Counts { columns: &counts.columns[sample.clone()], ..counts };
        let depth = depths[sample.clone()].iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let shares: Vec<f64> =
            own.gene_sums(progress, |_, _, count| [count / depth])?.into_flattened();
        let edges = Edges { counts, adjacency, cells: sample.clone(), progress };
        let less_shares: Vec<f64> = shares.iter().map(|share| -share).collect();
        let products =
            edges.products(&roots, &less_shares, |cell, _, count| count / roots[cell])?;
        let squared_shares: Vec<f64> = shares.iter().map(|share| share * share).collect();
        let squares = edges.products(&depths, &squared_shares, |cell, gene, count| {
            count * count / depths[cell] - 2.0 * shares[gene] * count
        })?;
        for gene in 0..genes {
            sums[gene] += products[gene];
            variances[gene] += squares[gene];
        }
    }
    // What is left of a constant gene is rounding error.
    let errors =
        |(sum, variance): (f64, f64)| if variance > 1e-9 { sum / variance.sqrt() } else { 0.0 };
    Ok(sums.into_iter().zip(variances).map(errors).collect())
}

/// The edges among one sample's cells.
struct Edges<'a> {
    counts: Counts<'a>,
    adjacency: &'a Csr,
    cells: Range<usize>,
    progress: &'a Progress,
}

impl Edges<'_> {
    /// For each gene, the sum over edges of the product of two cells' values. A value is
    /// `of_cell * of_gene`, plus `stored(cell, gene, count)` where there is a count.
    fn products(
        &self,
        of_cell: &[f64],
        of_gene: &[f64],
        stored: impl Fn(usize, usize, f64) -> f64 + Sync,
    ) -> Result<Vec<f64>> {
        let Self { counts, adjacency, cells, progress } = self;
        let around =
            |cell: usize| adjacency.row(cell).iter().map(|edge| of_cell[edge.index()]).sum::<f64>();
        let parts = blocks(cells.len(), cells.len().div_ceil(16).max(256)).map(|range| {
            let (mut sums, mut own) = (vec![0.0; of_gene.len()], vec![0.0; of_gene.len()]);
            for cell in range.map(|place| cells.start + place) {
                progress.check()?;
                let around = around(cell);
                for (gene, count) in counts.cell(cell) {
                    own[gene] = stored(cell, gene, count);
                    sums[gene] += own[gene] * around * of_gene[gene];
                }
                for other in adjacency
                    .row(cell)
                    .iter()
                    .map(|edge| edge.index())
                    .filter(|&other| other > cell)
                {
                    for (gene, count) in counts.cell(other).filter(|&(gene, _)| own[gene] != 0.0) {
                        sums[gene] += own[gene] * stored(other, gene, count);
                    }
                }
                counts.cell(cell).for_each(|(gene, _)| own[gene] = 0.0);
            }
            Ok(sums)
        });
        let sums = sum_in_order(parts.collect::<Result<_>>()?);
        let of_zeros = cells.clone().map(|cell| of_cell[cell] * around(cell)).sum::<f64>() / 2.0;
        Ok(sums.into_iter().zip(of_gene).map(|(sum, gene)| sum + of_zeros * gene * gene).collect())
    }
}
