//! The first stage: from counts to the values that a network reads.
//!
//! Cells are log-normalised, genes are chosen and scaled, and the result is reduced to principal
//! components. The counts stay sparse throughout.

mod counts;
mod gene_sums;
mod loess;
mod normaliser;
mod variable_genes;

pub use counts::{CountMatrix, Counts, Source, Visitor};
pub(crate) use normaliser::GeneRows;
pub use normaliser::Normaliser;

use crate::math::dense::{product, symmetric_power};
use crate::math::order::inverse;
use crate::math::pca::{self, Projection};
use crate::math::sparse::Csr;
use crate::space::{Layout, LearningSet};
use crate::{Error, Progress, Result};
use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};
use std::num::NonZeroUsize;

/// Cells whose counts are held at once, which bounds the memory of a fit from disk.
const BLOCK: usize = 32_768;
/// Cells of a new section from which its depth is measured. Their mean is good to a few percent.
const GAUGED_CELLS: usize = 2000;
/// Keeps an axis whose genes are nearly all missing from being blown up.
const MISSING_GENES_RIDGE: f32 = 0.05;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GeneRule {
    CellRanger,
    SeuratV3,
    Spatial,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FeatureSettings {
    pub min_cells: NonZeroUsize,
    /// What each cell's total is scaled to; a share of the median total when absent.
    pub scale_factor: Option<f64>,
    pub gene_rule: GeneRule,
    pub n_features: NonZeroUsize,
    /// Divide each gene by its standard deviation, and cap it at this value.
    pub scale_max: Option<f64>,
    /// Replace the genes by this many principal components.
    pub input_pcs: Option<NonZeroUsize>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Features {
    pub normaliser: Normaliser,
    /// Each gene's mean count once cells are scaled. Fits of format 1 did not keep it.
    pub mean_counts: Option<Array1<f64>>,
    /// From the genes to their principal components.
    pub projection: Option<Projection>,
}

/// A row for each cell, in the layout's order.
pub(crate) enum Values {
    Genes(Csr),
    Components(Array2<f32>),
}

impl Values {
    pub fn components(&self) -> Option<&Array2<f32>> {
        match self {
            Self::Genes(_) => None,
            Self::Components(scores) => Some(scores),
        }
    }
}

pub(crate) struct CellFeatures {
    pub values: Values,
    /// Whether a cell has a count of any chosen gene.
    pub has_counts: Vec<bool>,
}

impl Features {
    /// Genes in `chosen`, which ascend, replace the variable ones.
    pub(crate) fn learn(
        source: &dyn Source,
        cells: &LearningSet,
        chosen: Option<&[usize]>,
        settings: &FeatureSettings,
        progress: &Progress,
    ) -> Result<(Self, GeneRows)> {
        let mut learnt = None;
        source.visit(&cells.layout.order, &mut |counts| {
            let (normaliser, rows) = Normaliser::learn(counts, cells, chosen, settings, progress)?;
            let mean_counts = Some(normaliser.mean_counts(counts, &rows, progress)?);
            let projection = settings.input_pcs.map(|count| {
                progress.begin("Reducing the input")?;
                pca::of_sparse(&normaliser.apply(counts, &rows, progress)?, count.get(), progress)
            });
            learnt =
                Some((Self { normaliser, mean_counts, projection: projection.transpose()? }, rows));
            Ok(())
        })?;
        learnt.ok_or(Error::internal("the counts were not visited"))
    }

    /// These features for other counts, which may lack some of the genes and measure others.
    /// `chosen` has the row in those counts of each gene.
    pub(crate) fn adapt(
        &self,
        source: &dyn Source,
        layout: &Layout,
        chosen: &[Option<usize>],
        progress: &Progress,
    ) -> Result<(Self, GeneRows)> {
        let mut adapted = self.clone();
        if let Some(projection) = adapted.projection.as_mut().filter(|_| chosen.contains(&None)) {
            make_up_for_missing_genes(projection, chosen)?;
        }
        // Cells are scaled so that the shared genes have the mean counts that they had in the fit.
        let means = chosen.iter().zip(self.mean_counts.iter().flatten());
        let expected: f64 = means.filter_map(|(row, mean)| row.and(Some(mean))).sum();
        let spacing = layout.order.len().div_ceil(GAUGED_CELLS);
        let gauged: Vec<usize> = layout.order.iter().copied().step_by(spacing).collect();
        let mut rows = GeneRows { chosen: chosen.to_vec(), counted: Vec::new() };
        source.visit(&gauged, &mut |counts| {
            rows.counted = vec![true; counts.matrix.genes];
            let found: f64 = self.normaliser.mean_counts(counts, &rows, progress)?.iter().sum();
            if expected > 0.0 && found > 0.0 {
                adapted.normaliser.total *= expected / found;
            }
            Ok(())
        })?;
        Ok((adapted, rows))
    }

    /// Reads the source once, in its own order.
    pub(crate) fn apply(
        &self,
        source: &dyn Source,
        gene_rows: &GeneRows,
        layout: &Layout,
        progress: &Progress,
    ) -> Result<CellFeatures> {
        let (places, cells) = (inverse(&layout.order), layout.order.len());
        let width = self.projection.as_ref().map_or(0, |projection| projection.axes.ncols());
        let mut scores = Array2::zeros((cells, width));
        let (mut gene_blocks, mut has_counts) = (Vec::new(), vec![false; cells]);
        for (block, places) in places.chunks(BLOCK).enumerate() {
            progress.report("Reading the counts", block, cells.div_ceil(BLOCK))?;
            let columns: Vec<usize> = (block * BLOCK..).take(places.len()).collect();
            source.visit(&columns, &mut |counts| {
                let genes = self.normaliser.apply(counts, gene_rows, progress)?;
                for (&place, own) in places.iter().zip(genes.iter()) {
                    has_counts[place] = !own.is_empty();
                }
                let Some(projection) = &self.projection else {
                    gene_blocks.push(genes);
                    return Ok(());
                };
                let components = projection.project_sparse(&genes, progress)?;
                for (&place, own) in places.iter().zip(components.rows()) {
                    scores.row_mut(place).assign(&own);
                }
                Ok(())
            })?;
        }
        let values = match self.projection {
            Some(_) => Values::Components(scores),
            None => {
                let stacked = Csr::stacked(gene_rows.chosen.len(), gene_blocks);
                Values::Genes(stacked.select(&layout.order))
            }
        };
        Ok(CellFeatures { values, has_counts })
    }
}

/// Turns the axes so that they give the least-squares scores from the genes that are there.
/// Leaving the others at zero would shrink every score.
fn make_up_for_missing_genes(projection: &mut Projection, chosen: &[Option<usize>]) -> Result<()> {
    let axes = &mut projection.axes;
    for gene in (0..chosen.len()).filter(|&gene| chosen[gene].is_none()) {
        axes.row_mut(gene).fill(0.0);
    }
    let overlap = product(axes.t(), axes.view());
    let inverse = symmetric_power(overlap.view(), MISSING_GENES_RIDGE, -1.0)?;
    *axes = product(axes.view(), inverse.view()) * (1.0 + MISSING_GENES_RIDGE);
    Ok(())
}

#[cfg(test)]
mod tests;
