//! From counts to the network's input: normalisation and variable genes, on sparse data.

mod loess;
mod variable_genes;

use crate::parallel::{blocks, sum_in_order};
use crate::sparse::{Csr, Entry};
use crate::{Error, Progress, Result};
use rayon::prelude::*;
use serde::Deserialize;
use std::num::NonZeroUsize;

/// A column-compressed genes x cells matrix of finite, non-negative values.
#[derive(Clone, Copy)]
pub struct Counts<'a> {
    pub genes: usize,
    pub offsets: &'a [i32],
    pub gene_indices: &'a [i32],
    pub values: &'a [f64],
    /// Whether the values are already normalised and logged.
    pub logged: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GeneRule {
    CellRanger,
    SeuratV3,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ExpressionSettings {
    pub min_cells: NonZeroUsize,
    pub scale_factor: f64,
    pub gene_rule: GeneRule,
    pub n_features: NonZeroUsize,
    /// Divide each gene by its standard deviation, and cap it at this value.
    pub scale_max: Option<f64>,
}

pub(crate) struct Expression {
    /// Cells x genes.
    pub matrix: Csr,
    pub genes: Vec<usize>,
    /// What each gene was divided by.
    pub deviations: Vec<f64>,
}

#[derive(Clone, Copy)]
struct Moments {
    mean: f64,
    variance: f64,
}

impl Counts<'_> {
    fn cell(&self, cell: usize) -> impl Iterator<Item = (usize, f64)> {
        let range = self.offsets[cell] as usize..self.offsets[cell + 1] as usize;
        let genes = self.gene_indices[range.clone()].iter().map(|&gene| gene as usize);
        genes.zip(self.values[range].iter().copied()).filter(|&(_, value)| value > 0.0)
    }
}

/// The counts, read in a given order of cells.
struct Reader<'a> {
    counts: Counts<'a>,
    order: &'a [usize],
    progress: &'a Progress,
}

impl Reader<'_> {
    /// For each gene, sums `terms(cell, gene, value)` over its non-zero values.
    fn gene_sums<const N: usize>(
        &self,
        terms: impl Fn(usize, usize, f64) -> [f64; N] + Sync,
    ) -> Result<Vec<[f64; N]>> {
        let cells = self.order.len();
        let parts = blocks(cells, cells.div_ceil(32).max(256)).map(|range| {
            let mut sums = vec![0.0; self.counts.genes * N];
            for &cell in &self.order[range] {
                self.progress.check()?;
                for (gene, value) in self.counts.cell(cell) {
                    let slots = sums[gene * N..].iter_mut();
                    slots.zip(terms(cell, gene, value)).for_each(|(sum, term)| *sum += term);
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
        let sums = self.gene_sums(|cell, _, value| {
            let value = transform(cell, value);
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

    /// What brings each cell's total over the `usable` genes to `target`.
    fn size_factors(&self, usable: &[bool], target: f64) -> Vec<f64> {
        let factor = |cell| {
            let values = self.counts.cell(cell).filter(|&(gene, _)| usable[gene]);
            let total: f64 = values.map(|(_, value)| value).sum();
            if total > 0.0 { target / total } else { 0.0 }
        };
        (0..self.order.len()).into_par_iter().map(factor).collect()
    }
}

/// Row `i` of the result is cell `order[i]`. Genes in `chosen` replace the variable genes.
pub(crate) fn prepare(
    counts: Counts,
    order: &[usize],
    chosen: Option<&[usize]>,
    settings: &ExpressionSettings,
    progress: &Progress,
) -> Result<Expression> {
    progress.begin("Choosing genes")?;
    let reader = Reader { counts, order, progress };
    let min_cells = settings.min_cells.get();
    let detections = reader.gene_sums(|_, _, _| [1.0])?;
    let mut usable: Vec<bool> =
        detections.iter().map(|[cells]| *cells >= min_cells as f64).collect();
    chosen.unwrap_or_default().iter().for_each(|&gene| usable[gene] = true);
    let candidates: Vec<usize> = (0..counts.genes).filter(|&gene| usable[gene]).collect();
    let factors = reader.size_factors(&usable, settings.scale_factor);
    let logged = |cell: usize, value: f64| match counts.logged {
        true => value,
        false => f64::from(((1.0 + value * factors[cell]) as f32).ln()),
    };

    let wanted = settings.n_features.get();
    let genes = match (chosen, settings.gene_rule) {
        (Some(chosen), _) => chosen.to_vec(),
        _ if candidates.len() <= wanted => candidates,
        (_, GeneRule::CellRanger) => {
            variable_genes::cell_ranger(&candidates, &reader.moments(&candidates, logged)?, wanted)
        }
        (_, GeneRule::SeuratV3) => variable_genes::seurat_v3(&reader, &candidates, wanted)?,
    };
    if genes.iter().all(|&gene| detections[gene] == [0.0]) {
        return Err(Error::input(
            format!("None of the genes is detected in {min_cells} or more cells."),
            "Check the counts and `features`, or lower `min.cells`.",
        ));
    }

    let deviation = |gene: Moments| if gene.variance > 0.0 { gene.variance.sqrt() } else { 1.0 };
    let deviations = match settings.scale_max {
        Some(_) => reader.moments(&genes, logged)?.into_iter().map(deviation).collect(),
        None => vec![1.0; genes.len()],
    };
    let cap = settings.scale_max.unwrap_or(f64::INFINITY);
    let mut columns = vec![None; counts.genes];
    genes.iter().enumerate().for_each(|(column, &gene)| columns[gene] = Some(column));
    let matrix = Csr::from_rows((order.len(), genes.len()), progress, |row, entries| {
        entries.extend(counts.cell(order[row]).filter_map(|(gene, value)| {
            let column = columns[gene]?;
            let scaled = logged(order[row], value) / deviations[column];
            Some(Entry::new(column, scaled.min(cap) as f32))
        }));
    })?;
    Ok(Expression { matrix, genes, deviations })
}

#[cfg(test)]
mod tests;
