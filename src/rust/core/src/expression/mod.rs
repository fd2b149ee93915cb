//! From counts to the network's input: normalisation and variable genes, on sparse data.

mod counts;
mod loess;
mod variable_genes;

pub use counts::{Counts, Source, Visitor};

use crate::order::median;
use crate::parallel::{blocks, sum_in_order};
use crate::sparse::{Csr, Entry};
use crate::{Error, Progress, Result};
use rayon::prelude::*;
use serde::Deserialize;
use std::num::NonZeroUsize;

/// In counts of the median cell. A smaller one makes too much of the step from no count to one.
const PSEUDOCOUNT: f64 = 3.0;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GeneRule {
    CellRanger,
    SeuratV3,
    Spatial,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ExpressionSettings {
    pub min_cells: NonZeroUsize,
    /// What each cell's total is scaled to; a share of the median total when absent.
    pub scale_factor: Option<f64>,
    pub gene_rule: GeneRule,
    pub n_features: NonZeroUsize,
    /// Divide each gene by its standard deviation, and cap it at this value.
    pub scale_max: Option<f64>,
}

/// Turns any cell's counts into the values of the chosen genes.
#[derive(Clone)]
pub struct Normaliser {
    /// The row in the counts of each chosen gene, where they have it.
    pub genes: Vec<Option<usize>>,
    /// Whether a row of the counts adds to a cell's total.
    pub(crate) counted: Vec<bool>,
    /// What that total is scaled to.
    pub total: f64,
    /// What each gene is divided by.
    pub deviations: Vec<f64>,
    pub(crate) cap: Option<f64>,
}

#[derive(Clone, Copy)]
struct Moments {
    mean: f64,
    variance: f64,
}

/// The counts, read in a given order of cells.
struct Reader<'a> {
    counts: Counts<'a>,
    order: &'a [usize],
    progress: &'a Progress,
}

impl Reader<'_> {
    /// For each gene, sums `terms(row, gene, value)` over its non-zero values.
    fn gene_sums<const N: usize>(
        &self,
        terms: impl Fn(usize, usize, f64) -> [f64; N] + Sync,
    ) -> Result<Vec<[f64; N]>> {
        let cells = self.order.len();
        let parts = blocks(cells, cells.div_ceil(32).max(256)).map(|range| {
            let mut sums = vec![0.0; self.counts.genes * N];
            for row in range {
                self.progress.check()?;
                for (gene, value) in self.counts.cell(self.order[row]) {
                    let slots = sums[gene * N..].iter_mut();
                    slots.zip(terms(row, gene, value)).for_each(|(sum, term)| *sum += term);
                }
            }
            Ok(sums)
        });
        Ok(sum_in_order(parts.collect::<Result<_>>()?).as_chunks().0.to_vec())
    }

    fn moments(
        &self,
        genes: &[usize],
        transform: impl Fn(usize, f64) -> f64 + Sync,
    ) -> Result<Vec<Moments>> {
        let sums = self.gene_sums(|row, _, value| {
            let value = transform(row, value);
            [value, value * value]
        })?;
        let cells = self.order.len() as f64;
        let moments = genes.iter().map(|&gene| {
            let [sum, squares] = sums[gene];
            let spread = squares - sum * sum / cells;
            // What is left of a constant gene is rounding error.
            let variance = if spread > 1e-12 * squares { spread / (cells - 1.0) } else { 0.0 };
            Moments { mean: sum / cells, variance }
        });
        Ok(moments.collect())
    }

    fn totals(&self, counted: &[bool]) -> Vec<f64> {
        self.order.par_iter().map(|&cell| total_of(self.counts, cell, counted)).collect()
    }
}

fn total_of(counts: Counts, cell: usize, counted: &[bool]) -> f64 {
    counts.cell(cell).filter(|&(gene, _)| counted[gene]).map(|(_, value)| value).sum()
}

/// What brings a cell's `total` to `target`.
fn size_factor(total: f64, target: f64) -> f64 {
    if total > 0.0 { target / total } else { 0.0 }
}

fn logged(counts: Counts, value: f64, factor: f64) -> f64 {
    if counts.logged { value } else { f64::from(((1.0 + value * factor) as f32).ln()) }
}

/// The cells that a normaliser is learnt from.
pub(crate) struct Cells<'a> {
    /// Each one's column in the counts.
    pub columns: &'a [usize],
    pub adjacency: &'a Csr,
    pub batches: &'a [usize],
}

impl Normaliser {
    /// Genes in `chosen` replace the variable genes.
    pub(crate) fn learn(
        counts: Counts,
        cells: &Cells,
        chosen: Option<&[usize]>,
        settings: &ExpressionSettings,
        progress: &Progress,
    ) -> Result<Self> {
        progress.begin("Choosing genes")?;
        let reader = Reader { counts, order: cells.columns, progress };
        let min_cells = settings.min_cells.get();
        let detections = reader.gene_sums(|_, _, _| [1.0])?;
        let mut counted: Vec<bool> =
            detections.iter().map(|[cells]| *cells >= min_cells as f64).collect();
        chosen.unwrap_or_default().iter().for_each(|&gene| counted[gene] = true);
        let candidates: Vec<usize> = (0..counts.genes).filter(|&gene| counted[gene]).collect();
        let totals = reader.totals(&counted);
        let total = settings.scale_factor.unwrap_or_else(|| {
            median(totals.iter().copied().filter(|&total| total > 0.0)).unwrap_or(1.0) / PSEUDOCOUNT
        });
        let factors: Vec<f64> = totals.iter().map(|&own| size_factor(own, total)).collect();
        let moments = |genes: &[usize]| {
            reader.moments(genes, |row, value| logged(counts, value, factors[row]))
        };
        let of_genes = |genes: &[usize]| -> Result<Self> {
            let deviation =
                |gene: Moments| if gene.variance > 0.0 { gene.variance.sqrt() } else { 1.0 };
            let deviations = match settings.scale_max {
                Some(_) => moments(genes)?.into_iter().map(deviation).collect(),
                None => vec![1.0; genes.len()],
            };
            let genes = genes.iter().copied().map(Some).collect();
            Ok(Self { genes, counted: counted.clone(), total, deviations, cap: settings.scale_max })
        };

        let wanted = settings.n_features.get();
        let genes = match (chosen, settings.gene_rule) {
            (Some(chosen), _) => chosen.to_vec(),
            (_, GeneRule::CellRanger | GeneRule::SeuratV3) if candidates.len() <= wanted => {
                candidates
            }
            (_, GeneRule::CellRanger) => {
                variable_genes::cell_ranger(&candidates, &moments(&candidates)?, wanted)
            }
            (_, GeneRule::SeuratV3) => variable_genes::seurat_v3(&reader, &candidates, wanted)?,
            (_, GeneRule::Spatial) => {
                let values = of_genes(&candidates)?.apply(counts, cells.columns, progress)?;
                variable_genes::spatial(&candidates, &values, cells, wanted, progress)?
            }
        };
        if genes.iter().all(|&gene| detections[gene] == [0.0]) {
            return Err(Error::input(
                format!("None of the genes is detected in {min_cells} or more cells."),
                "Check the counts and `features`, or lower `min.cells`.",
            ));
        }
        of_genes(&genes)
    }

    /// Cells x genes.
    pub(crate) fn apply(
        &self,
        counts: Counts,
        cells: &[usize],
        progress: &Progress,
    ) -> Result<Csr> {
        let mut columns = vec![None; counts.genes];
        for (column, gene) in self.genes.iter().enumerate() {
            gene.inspect(|&gene| columns[gene] = Some(column));
        }
        let (cap, in_order) = (self.cap.unwrap_or(f64::INFINITY), self.genes.is_sorted());
        Csr::from_rows((cells.len(), self.genes.len()), progress, |row, entries| {
            let factor = size_factor(total_of(counts, cells[row], &self.counted), self.total);
            entries.extend(counts.cell(cells[row]).filter_map(|(gene, value)| {
                let column = columns[gene]?;
                let scaled = logged(counts, value, factor) / self.deviations[column];
                Some(Entry::new(column, scaled.min(cap) as f32))
            }));
            if !in_order {
                entries.sort_unstable_by_key(|entry| entry.column);
            }
        })
    }

    /// Each gene's mean count in these cells, once their totals are scaled.
    pub(crate) fn mean_counts(
        &self,
        counts: Counts,
        cells: &[usize],
        progress: &Progress,
    ) -> Result<Vec<f64>> {
        let reader = Reader { counts, order: cells, progress };
        let totals = reader.totals(&self.counted);
        let sums =
            reader.gene_sums(|row, _, value| [value * size_factor(totals[row], self.total)])?;
        let filled = totals.iter().filter(|&&total| total > 0.0).count().max(1) as f64;
        Ok(self.genes.iter().map(|gene| gene.map_or(0.0, |gene| sums[gene][0] / filled)).collect())
    }
}

#[cfg(test)]
mod tests;
