//! The first stage: from counts to the values that a network reads.
//!
//! Cells are log-normalised, genes are chosen and scaled, and the result is reduced to principal
//! components. The counts stay sparse throughout.

mod counts;
mod depth;
mod gene_sums;
mod loess;
mod normaliser;
mod patterns;
mod pooling;
mod recovery;
mod spatial_genes;
mod structure;
mod unusual;
mod variable_genes;

pub use counts::{CountMatrix, Counts, OwnedCounts, Scale, Source, Visitor};
pub use depth::CountModel;
pub(crate) use normaliser::GeneRows;
pub use normaliser::Normaliser;
pub(crate) use pooling::{Pooled, pool_size};
pub use recovery::{Recovered, recover};
pub use spatial_genes::Pattern;
pub(crate) use spatial_genes::patterns;
pub use structure::Structure;
pub(crate) use unusual::unusual_places;

use crate::math::dense::{correlation, product, scatter, symmetric_power, zeros};
use crate::math::order::inverse;
use crate::math::pca::{self, Projection};
use crate::math::random::{Purpose, stream};
use crate::math::sparse::Csr;
use crate::space::{Layout, LearningSet};
use crate::{Error, Progress, Result};
use ndarray::{Array1, Array2};
use rand::Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::num::NonZeroUsize;
use std::sync::Mutex;

/// Cells whose counts are held at once, which bounds the memory of a fit from disk.
const BLOCK: usize = 32_768;
/// Cells of one task. Tasks run side by side, so that no core waits for the steps that use only one.
const PART: usize = 8192;
/// Cells of a new section from which its depth is measured. Their mean is good to a few percent.
const GAUGED_CELLS: usize = 2000;
/// Keeps an axis whose genes are nearly all missing from being blown up.
const MISSING_GENES_RIDGE: f32 = 0.05;
/// Columns of a sketch. They give a squared distance between all genes to within a quarter.
const SKETCH_WIDTH: usize = 32;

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
    /// Whether to remove what depth alone does to the values of counts. It needs components.
    pub correct_depth: bool,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Features {
    pub normaliser: Normaliser,
    /// Each gene's mean count once cells are scaled. Fits of format 1 did not keep it.
    pub mean_counts: Option<Array1<f64>>,
    /// From the genes to their principal components.
    pub projection: Option<Projection>,
    /// Each gene's mean value, about which sketches are taken. Fits of formats 1 and 2 have none.
    pub centre: Option<Array1<f32>>,
}

pub(crate) struct LearntFeatures {
    pub features: Features,
    pub rows: GeneRows,
    /// Of the cells that were learnt from, as is the `sketch`.
    pub cells: CellFeatures,
    pub sketch: Array2<f32>,
    pub structure: Option<Structure>,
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
    /// Where it was asked for: random sums of the genes. Unlike the components, they keep the
    /// distances in directions that the fitted tissue never varied in.
    pub sketch: Option<Array2<f32>>,
}

impl Features {
    /// Genes in `chosen`, which ascend, replace the variable ones.
    pub(crate) fn learn(
        source: &dyn Source,
        cells: &LearningSet,
        chosen: Option<&[usize]>,
        settings: &FeatureSettings,
        progress: &Progress,
    ) -> Result<LearntFeatures> {
        let mut learnt = None;
        source.visit(&cells.layout.order, &mut |counts| {
            let (normaliser, rows, genes) =
                Normaliser::learn(counts, cells, chosen, settings, progress)?;
            let reduce = |count: NonZeroUsize| {
                progress.begin("Reducing the input")?;
                pca::of_sparse(&genes, count.get(), progress)
            };
            let describe = || -> Result<_> {
                let structure = structure::test(counts, cells, chosen, progress)?;
                Ok((structure, normaliser.mean_counts(counts, &rows, progress)?, genes.centre()))
            };
            let (projection, described) = rayon::join(|| settings.input_pcs.map(reduce), describe);
            let (projection, (structure, means, centre)) = (projection.transpose()?, described?);
            let sketch = sketching(&centre, &rows).project_sparse(&genes);
            let has_counts = genes.values.iter().map(|own| !own.is_empty()).collect();
            let values = match &projection {
                Some(projection) => Values::Components(projection.project_sparse(&genes)),
                None => Values::Genes(genes.values),
            };
            let cells = CellFeatures { values, has_counts, sketch: None };
            let features =
                Self { normaliser, mean_counts: Some(means), projection, centre: Some(centre) };
            learnt = Some(LearntFeatures { features, rows, cells, sketch, structure });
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

    /// How well the mean profile of some `columns` of the source agrees with the fitted one: the
    /// correlation of the genes' logged means. Scaled values have no profile, and always agree.
    pub(crate) fn agreement(
        &self,
        source: &dyn Source,
        columns: &[usize],
        rows: &GeneRows,
        progress: &Progress,
    ) -> Result<f64> {
        let spacing = columns.len().div_ceil(GAUGED_CELLS);
        let gauged: Vec<usize> = columns.iter().copied().step_by(spacing).collect();
        let mut agreement = 1.0;
        source.visit(&gauged, &mut |counts| {
            let fitted = self.mean_counts.as_ref().filter(|_| counts.matrix.scale != Scale::Scaled);
            let Some(fitted) = fitted else { return Ok(()) };
            // A hundredth of the average gene keeps the log of an unseen one finite.
            let floor = 0.01 * fitted.mean().unwrap_or(0.0);
            let logs = |means: &Array1<f64>| -> Vec<f64> {
                let shared = means.iter().zip(&rows.chosen).filter(|(_, row)| row.is_some());
                shared.map(|(mean, _)| (mean + floor).ln()).collect()
            };
            let found = self.normaliser.mean_counts(counts, rows, progress)?;
            agreement = correlation(&logs(fitted), &logs(&found));
            Ok(())
        })?;
        Ok(agreement)
    }

    /// Reads the source once, in its own order.
    pub(crate) fn apply(
        &self,
        source: &dyn Source,
        gene_rows: &GeneRows,
        layout: &Layout,
        wants_sketch: bool,
        progress: &Progress,
    ) -> Result<CellFeatures> {
        let (places, cells) = (inverse(&layout.order), layout.order.len());
        let centre = self.centre.as_ref().filter(|_| wants_sketch);
        let sketching = centre.map(|centre| sketching(centre, gene_rows));
        let projections = [self.projection.as_ref(), sketching.as_ref()];
        let projected = projections.map(|onto| onto.map(|onto| zeros((cells, onto.axes.ncols()))));
        let (results, mut gene_blocks) = (Mutex::new((projected, vec![false; cells])), Vec::new());
        // Gives the genes' values, where those are wanted.
        let add_part = |counts: Counts, places: &[usize]| -> Result<Option<Csr>> {
            let genes = self.normaliser.apply(counts, gene_rows, progress)?;
            let found = projections.map(|onto| onto.map(|onto| onto.project_sparse(&genes)));
            let (projected, has_counts) = &mut *results.lock().map_err(Error::internal)?;
            for (&place, own) in places.iter().zip(genes.values.iter()) {
                has_counts[place] = !own.is_empty();
            }
            for (all, found) in projected.iter_mut().flatten().zip(found.iter().flatten()) {
                scatter(all, places, found.view());
            }
            Ok(self.projection.is_none().then_some(genes.values))
        };
        for (block, places) in places.chunks(BLOCK).enumerate() {
            progress.report("Reading the counts", block, cells.div_ceil(BLOCK))?;
            let columns: Vec<usize> = (block * BLOCK..).take(places.len()).collect();
            source.visit(&columns, &mut |counts| {
                let parts = counts.columns.par_chunks(PART).zip(places.par_chunks(PART));
                let parts =
                    parts.map(|(columns, places)| add_part(Counts { columns, ..counts }, places));
                gene_blocks.extend(parts.collect::<Result<Vec<_>>>()?.into_iter().flatten());
                Ok(())
            })?;
        }
        let ([scores, sketch], has_counts) = results.into_inner().map_err(Error::internal)?;
        let genes = || Csr::stacked(gene_rows.chosen.len(), gene_blocks).select(&layout.order);
        let values = scores.map_or_else(|| Values::Genes(genes()), Values::Components);
        Ok(CellFeatures { values, has_counts, sketch })
    }
}

/// Random signs (Achlioptas 2003), the same in every fit. A missing gene counts as its mean.
/// Stored models depend on these numbers.
fn sketching(centre: &Array1<f32>, rows: &GeneRows) -> Projection {
    let (mut rng, size) = (stream(0, Purpose::Sketch, 0), (SKETCH_WIDTH as f32).sqrt().recip());
    let axes = Array2::from_shape_fn((centre.len(), SKETCH_WIDTH), |(gene, _)| {
        let sign = if rng.random() { size } else { -size };
        if rows.chosen[gene].is_some() { sign } else { 0.0 }
    });
    Projection { centre: centre.clone(), axes }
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
