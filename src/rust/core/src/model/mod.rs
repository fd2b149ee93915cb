//! The networks: from counts and positions to an embedding.

mod parameters;
mod spaceflow;
mod stdgcc;
mod trainer;

pub use spaceflow::SpaceFlowSettings;
pub use stdgcc::StdgccSettings;
pub use trainer::{History, Schedule};

use crate::expression::{self, Counts, ExpressionSettings};
use crate::ops::{Features, Graph, Hardware, Shuffle, Tape, to_array};
use crate::order::{inverse, pick};
use crate::pca;
use crate::space::{GraphSettings, Layout};
use crate::sparse::Csr;
use crate::{Progress, Result};
use candle_core::{Device, Tensor};
use ndarray::{Array2, Axis};
use parameters::Parameters;
use serde::Deserialize;
use std::num::NonZeroUsize;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NetworkSettings {
    Spaceflow(SpaceFlowSettings),
    Stdgcc(StdgccSettings),
}

#[derive(Clone, Debug, Deserialize)]
pub struct ModelSettings {
    pub expression: ExpressionSettings,
    /// Replace the genes by this many principal components.
    pub input_pcs: Option<NonZeroUsize>,
    pub graph: GraphSettings,
    pub network: NetworkSettings,
    pub schedule: Schedule,
    pub seed: i32,
}

pub struct Data<'a> {
    pub counts: Counts<'a>,
    pub layout: Layout,
    /// Each cell's batch. Cells are shuffled within their batch.
    pub batches: &'a [usize],
    /// Genes to use in place of the variable ones, ascending.
    pub genes: Option<&'a [usize]>,
}

/// Matrices by name.
pub type Weights = Vec<(String, Array2<f32>)>;

pub struct Fit {
    /// Cells x dimensions, in the input's order.
    pub embedding: Array2<f32>,
    pub history: History,
    pub genes: Vec<usize>,
    /// What each gene was divided by.
    pub deviations: Vec<f64>,
    /// What it takes to embed other cells.
    pub weights: Weights,
    pub mean_neighbours: f64,
    /// Whether a cell has both counts and a spatial neighbour. Others embed as outliers.
    pub grounded: Vec<bool>,
}

/// What is random in one epoch.
struct Draw {
    shuffle: Shuffle,
    key: u32,
}

/// A network is a loss over the shared operations.
trait Network {
    fn add_loss<'a>(&'a self, tape: &mut Tape<'a>, draw: &Draw) -> Result<()>;
    fn embed<'a>(&'a self, tape: &mut Tape<'a>) -> Result<Tensor>;
    fn encoder_weights(&self, tape: &mut Tape) -> Result<Vec<(String, Tensor)>>;
}

pub fn fit(
    data: &Data,
    settings: &ModelSettings,
    hardware: &Hardware,
    progress: &Progress,
) -> Result<Fit> {
    let (layout, device) = (&data.layout, &hardware.device);
    let adjacency = layout.graph(&settings.graph, progress)?;
    let expression = expression::prepare(
        data.counts,
        &layout.order,
        data.genes,
        &settings.expression,
        progress,
    )?;
    let rows = inverse(&layout.order);
    let is_grounded =
        |&row: &usize| !adjacency.row(row).is_empty() && !expression.matrix.row(row).is_empty();
    let grounded = rows.iter().map(is_grounded).collect();
    let (features, mut weights) = input(expression.matrix, settings, device, progress)?;
    let mut parameters = Parameters::new(settings.seed, device);
    let network: Box<dyn Network> = match &settings.network {
        NetworkSettings::Spaceflow(own) => {
            let graph = Graph::new(&adjacency, 1.0, 1.0, device)?;
            Box::new(spaceflow::SpaceFlow::new(features, graph, layout, own, &mut parameters)?)
        }
        NetworkSettings::Stdgcc(own) => {
            let graph = Graph::new(&adjacency, 1.0 - own.lambda, own.lambda, device)?;
            Box::new(stdgcc::Stdgcc::new(features, graph, own, &mut parameters)?)
        }
    };

    let batches = pick(data.batches, &layout.order);
    let history = trainer::train(
        &*network,
        &parameters,
        &batches,
        &settings.schedule,
        settings.seed,
        progress,
    )?;
    let ordered = to_array(&network.embed(&mut Tape::new(progress))?)?;
    // Squared distances between cells must not overflow either.
    if !ordered.iter().all(|value| value.abs() < 1e15) {
        return Err(trainer::diverged());
    }
    for (name, tensor) in network.encoder_weights(&mut Tape::new(progress))? {
        weights.push((name, to_array(&tensor)?));
    }
    Ok(Fit {
        embedding: ordered.select(Axis(0), &rows),
        history,
        genes: expression.genes,
        deviations: expression.deviations,
        weights,
        grounded,
        mean_neighbours: adjacency.entries.len() as f64 / rows.len() as f64,
    })
}

fn input(
    matrix: Csr,
    settings: &ModelSettings,
    device: &Device,
    progress: &Progress,
) -> Result<(Features, Weights)> {
    let Some(pcs) = settings.input_pcs else {
        return Ok((Features::sparse(matrix, device, progress)?, Vec::new()));
    };
    progress.begin("Reducing the input")?;
    let found = pca::of_sparse(&matrix, pcs.get(), settings.seed, progress)?;
    let weights = vec![
        ("input.centre".into(), found.centre.insert_axis(Axis(0))),
        ("input.axes".into(), found.axes),
    ];
    Ok((Features::dense(found.scores, device)?, weights))
}

#[cfg(test)]
mod tests;
