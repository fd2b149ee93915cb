//! From counts and positions to an embedding, one stage after another.
//!
//! [`embed`] is the only place that knows the order of the stages. A fit learns each stage just
//! before it is applied, and a prediction takes each from a model.

mod pooled;

use crate::domains::{Annotation, Labeller, Pooling, states};
use crate::embed::nn::Hardware;
use crate::embed::{Embedder, History, NetworkSettings, Schedule, Trainer};
use crate::features::{
    CellFeatures, FeatureSettings, Features, GeneRows, LearntFeatures, Pattern, Source, Structure,
    Values, patterns, unusual_places,
};
use crate::integrate::{Familiarity, Integration};
use crate::math::order::{inverse, pick};
use crate::space::{GraphSettings, LearningSet, Positions, Tissue};
use crate::{Error, Progress, Result};
use candle_core::Device;
use ndarray::{Array2, ArrayView2};
use pooled::SparseBins;
use serde::{Deserialize, Serialize};
use std::num::NonZeroUsize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FitSettings {
    pub graph: GraphSettings,
    pub features: FeatureSettings,
    /// Whether to make the batches' components comparable.
    pub correct_batches: bool,
    /// Whether bins with few counts are pooled. It needs components.
    pub pool_bins: bool,
    pub network: NetworkSettings,
    pub schedule: Schedule,
    /// Learn from tiles of about this many cells in all; from every cell when absent.
    pub sample_size: Option<NonZeroUsize>,
    pub seed: i32,
}

/// All that is needed to embed cells. Its layout is a stored format: see [`crate::stored`].
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Stages {
    pub graph: GraphSettings,
    pub features: Features,
    pub integration: Option<Integration>,
    /// Fits of formats 1 and 2 have none, and label every cell.
    pub familiarity: Option<Familiarity>,
    pub embedder: Embedder,
    /// Whether new bins with few counts are pooled.
    pub pool_bins: bool,
    /// Whether states favour the axes that vary in space. Models of format 1 had them plain.
    pub spatial_states: bool,
    pub seed: i32,
}

/// All that is needed to label cells.
#[derive(Deserialize, Serialize)]
pub struct Model {
    pub stages: Stages,
    pub labeller: Labeller,
}

/// A value for each cell, in the caller's order.
pub struct Cells {
    /// Cells x dimensions.
    pub embedding: Array2<f32>,
    /// Whether a cell has both counts and a spatial neighbour. Others embed as outliers.
    pub grounded: Vec<bool>,
    /// Each cell's own kind of expression, where the features are principal components.
    pub states: Option<Vec<u32>>,
    /// In a prediction: from 1 for a cell like the fitted tissue, to 0 for one like none of it.
    pub likeness: Option<Vec<f64>>,
    /// Where the cells are bins that were pooled.
    pub pooling: Option<Pooling>,
}

pub struct Embedded {
    pub cells: Cells,
    /// As they were applied to these cells.
    pub stages: Stages,
    gene_rows: GeneRows,
    pub mean_neighbours: f64,
}

impl Embedded {
    /// The row in the counts of each of the features' genes.
    pub fn genes(&self) -> Vec<Option<usize>> {
        self.gene_rows.chosen.clone()
    }
}

pub struct Fit {
    pub embedded: Embedded,
    pub history: History,
    /// The cells that the stages were learnt from.
    pub learning_cells: usize,
    /// Absent where the cells are too few to tell.
    pub structure: Option<Structure>,
    /// Of the caller's cells. An analysis that follows need not build it again.
    pub tissue: Tissue,
}

/// Up to this part of the budget again goes to unusual neighbourhoods.
const UNUSUAL_SHARE: usize = 8;

/// What to learn from, where that is not left to the fit.
#[derive(Clone, Copy, Default)]
pub struct Focus<'a> {
    /// These genes, which ascend, replace the variable ones.
    pub genes: Option<&'a [usize]>,
    /// Whether each cell is learnt from. The others are still embedded, and are still neighbours.
    pub cells: Option<&'a [bool]>,
    /// Each batch's condition, where it has just one. What those differ by is not corrected.
    pub conditions: &'a [Option<usize>],
}

pub fn fit(
    counts: &dyn Source,
    positions: Positions,
    focus: Focus,
    settings: &FitSettings,
    hardware: &Hardware,
    progress: &Progress,
) -> Result<Fit> {
    let FitSettings { graph, pool_bins, seed, .. } = *settings;
    let bins = SparseBins::find(counts, &positions, pool_bins, progress)?;
    let (counts, units) = SparseBins::units(bins.as_ref(), counts, &positions);
    let tissue = Tissue::new(units, &graph, progress)?;
    let budget = settings.sample_size.map_or(usize::MAX, NonZeroUsize::get);
    let cells = if let Some(is_inside) = focus.cells {
        let is_inside =
            bins.as_ref().map_or_else(|| is_inside.to_vec(), |bins| bins.pools.shared(is_inside));
        LearningSet::within(&tissue, &pick(&is_inside, &tissue.layout.order), budget)?
    } else if tissue.layout.order.len() > budget {
        let places = budget / UNUSUAL_SHARE / LearningSet::CELLS_PER_PLACE;
        let unusual = unusual_places(counts, &tissue.layout, places, seed, progress)?;
        LearningSet::draw(&tissue, budget, &unusual, seed)
    } else {
        LearningSet::draw(&tissue, budget, &[], seed)
    };
    let run =
        Run { counts, tissue: &tissue, graph, pool_bins, seed, device: &hardware.device, progress };
    let mut learner = Learner { settings, focus, cells: &cells, history: None, structure: None };
    let mut embedded = embed(&mut learner, &run)?;
    let of_bins = bins.map(|bins| bins.unpool(positions, &mut embedded, None, progress));
    Ok(Fit {
        embedded,
        history: learner.history.ok_or(Error::internal("no network was trained"))?,
        learning_cells: cells.tiles.core.len(),
        structure: learner.structure,
        tissue: of_bins.transpose()?.unwrap_or(tissue),
    })
}

/// Every gene's spatial pattern, as a fit with these settings would measure it in all cells.
pub fn gene_patterns(
    counts: &dyn Source,
    positions: Positions,
    settings: &FitSettings,
    progress: &Progress,
) -> Result<Vec<Pattern>> {
    let bins = SparseBins::find(counts, &positions, settings.pool_bins, progress)?;
    let (counts, units) = SparseBins::units(bins.as_ref(), counts, &positions);
    let tissue = Tissue::new(units, &settings.graph, progress)?;
    let (cells, mut found) =
        (LearningSet::draw(&tissue, usize::MAX, &[], settings.seed), Vec::new());
    counts.visit(&cells.layout.order, &mut |counts| {
        found = patterns(counts, &cells, &settings.features, progress)?;
        Ok(())
    })?;
    Ok(found)
}

impl Model {
    /// `genes` has the row in the counts of each of the model's genes.
    pub fn predict(
        &self,
        counts: &dyn Source,
        positions: Positions,
        genes: &[Option<usize>],
        correct_batches: bool,
        progress: &Progress,
    ) -> Result<(Embedded, Annotation)> {
        let Stages { graph, pool_bins, seed, .. } = self.stages;
        if genes.len() != self.stages.features.normaliser.deviations.len() {
            return Err(Error::damaged_model());
        }
        let bins = SparseBins::find(counts, &positions, pool_bins, progress)?;
        let (counts, units) = SparseBins::units(bins.as_ref(), counts, &positions);
        let tissue = Tissue::new(units, &graph, progress)?;
        let run =
            Run { counts, tissue: &tissue, graph, pool_bins, seed, device: &Device::Cpu, progress };
        let mut embedded =
            embed(&mut Predictor { stages: &self.stages, genes, correct_batches }, &run)?;
        let Cells { embedding, states, .. } = &embedded.cells;
        let mut annotation =
            self.labeller.apply(embedding.view(), states.as_deref(), &tissue, seed, progress)?;
        bins.map(|bins| bins.unpool(positions, &mut embedded, Some(&mut annotation), progress))
            .transpose()?;
        Ok((embedded, annotation))
    }
}

/// What every stage of one fit or prediction works on.
struct Run<'a> {
    counts: &'a dyn Source,
    tissue: &'a Tissue,
    graph: GraphSettings,
    pool_bins: bool,
    seed: i32,
    device: &'a Device,
    progress: &'a Progress,
}

/// The first stage, and what it makes of the cells.
struct FirstStage {
    features: Features,
    gene_rows: GeneRows,
    familiarity: Option<Familiarity>,
    /// With a sketch where the cells are new, and so may be unlike those that were learnt from.
    cells: CellFeatures,
}

/// Where each stage comes from, given the output of the one before it.
trait StageSource: Send {
    fn features(&mut self, run: &Run) -> Result<FirstStage>;
    fn integration(&self, scores: ArrayView2<f32>, run: &Run) -> Result<Option<Integration>>;
    fn embedder(&mut self, values: &Values, run: &Run) -> Result<Embedder>;

    fn has_spatial_states(&self) -> bool {
        true
    }
}

fn embed(source: &mut impl StageSource, run: &Run) -> Result<Embedded> {
    let Run { counts, tissue, graph, pool_bins, seed, device, progress } = *run;
    let FirstStage { features, gene_rows, familiarity, mut cells } = source.features(run)?;
    let agreement = |cells: &[usize]| features.agreement(counts, cells, &gene_rows, progress);
    let likeness = familiarity.as_ref().zip(cells.sketch.take()).map(|(familiarity, sketch)| {
        familiarity.likeness(sketch, tissue, agreement, seed, progress)
    });

    let mut integration = None;
    if let Values::Components(scores) = &mut cells.values {
        integration = source.integration(scores.view(), run)?;
        integration.iter().for_each(|integration| integration.apply(scores, &tissue.batches));
    }

    let places = inverse(&tissue.layout.order);
    let spatial_states = source.has_spatial_states();
    let find_states = |scores: &Array2<f32>| match spatial_states {
        true => states::in_tissue(scores.view(), tissue, seed, progress),
        false => states::of(scores.view(), seed, progress),
    };
    let (embedder, states) = rayon::join(
        || source.embedder(&cells.values, run),
        || cells.values.components().map(find_states),
    );
    let embedder = embedder?;
    let is_grounded =
        |&place: &usize| cells.has_counts[place] && !tissue.adjacency.row(place).is_empty();
    Ok(Embedded {
        cells: Cells {
            states: states.transpose()?.map(|states| pick(&states, &places)),
            embedding: embedder.apply(&cells.values, tissue, device, progress)?,
            grounded: places.iter().map(is_grounded).collect(),
            likeness: likeness.transpose()?.map(|likeness| pick(&likeness, &places)),
            pooling: None,
        },
        stages: Stages {
            graph,
            features,
            integration,
            familiarity,
            embedder,
            pool_bins,
            spatial_states,
            seed,
        },
        gene_rows,
        mean_neighbours: tissue.adjacency.entries.len() as f64 / places.len() as f64,
    })
}

/// Learns each stage from the tissue.
struct Learner<'a> {
    settings: &'a FitSettings,
    focus: Focus<'a>,
    cells: &'a LearningSet,
    history: Option<History>,
    structure: Option<Structure>,
}

impl StageSource for Learner<'_> {
    fn features(&mut self, run: &Run) -> Result<FirstStage> {
        let Run { counts, tissue, seed, progress, .. } = *run;
        let LearntFeatures { features, rows, cells, sketch, structure } = Features::learn(
            counts,
            self.cells,
            self.focus.genes,
            &self.settings.features,
            progress,
        )?;
        self.structure = structure;
        let familiarity = Some(Familiarity::learn(sketch, self.cells, seed, progress)?);
        let cells = if cells.has_counts.len() == tissue.layout.order.len() {
            cells
        } else {
            drop(cells);
            features.apply(counts, &rows, &tissue.layout, false, progress)?
        };
        Ok(FirstStage { features, gene_rows: rows, familiarity, cells })
    }

    fn integration(&self, scores: ArrayView2<f32>, run: &Run) -> Result<Option<Integration>> {
        let learn = || {
            Integration::learn(scores, run.tissue, self.focus.conditions, run.seed, run.progress)
        };
        self.settings.correct_batches.then(learn).transpose()
    }

    fn embedder(&mut self, values: &Values, run: &Run) -> Result<Embedder> {
        let Run { seed, device, progress, .. } = *run;
        let schedule = &self.settings.schedule;
        let trainer = Trainer { cells: self.cells, schedule, seed, device, progress };
        let (embedder, history) = Embedder::learn(values, &self.settings.network, &trainer)?;
        self.history = Some(history);
        Ok(embedder)
    }
}

/// Takes each stage from a model, adapted to the new tissue's genes, depth and batches.
struct Predictor<'a> {
    stages: &'a Stages,
    genes: &'a [Option<usize>],
    correct_batches: bool,
}

impl StageSource for Predictor<'_> {
    fn features(&mut self, run: &Run) -> Result<FirstStage> {
        let Run { counts, tissue: Tissue { layout, .. }, progress, .. } = *run;
        let (features, gene_rows) =
            self.stages.features.adapt(counts, layout, self.genes, progress)?;
        let cells = features.apply(counts, &gene_rows, layout, true, progress)?;
        Ok(FirstStage { features, gene_rows, familiarity: self.stages.familiarity.clone(), cells })
    }

    fn integration(&self, scores: ArrayView2<f32>, run: &Run) -> Result<Option<Integration>> {
        let fitted = self.stages.integration.as_ref().filter(|_| self.correct_batches);
        fitted.map(|fitted| fitted.adapt(scores, run.tissue, run.seed, run.progress)).transpose()
    }

    fn embedder(&mut self, _: &Values, _: &Run) -> Result<Embedder> {
        Ok(self.stages.embedder.clone())
    }

    fn has_spatial_states(&self) -> bool {
        self.stages.spatial_states
    }
}

#[cfg(test)]
mod tests;
