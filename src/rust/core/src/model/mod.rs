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
use crate::pca::principal_components;
use crate::space::{GraphSettings, Layout};
use crate::sparse::Csr;
use crate::{Error, Progress, Result};
use candle_core::{Device, Tensor};
use ndarray::{Array2, Axis};
use parameters::Parameters;
use serde::Deserialize;
use std::num::NonZeroUsize;

/// Principal components of the input need it dense, and a genes x genes eigenproblem.
const MAX_DENSE_VALUES: usize = 1 << 30;
const MAX_DENSE_GENES: usize = 10_000;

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
    let (features, mut weights) = input(expression.matrix, settings.input_pcs, device, progress)?;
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
    let rows = inverse(&layout.order);
    for (name, tensor) in network.encoder_weights(&mut Tape::new(progress))? {
        weights.push((name, to_array(&tensor)?));
    }
    Ok(Fit {
        embedding: ordered.select(Axis(0), &rows),
        history,
        genes: expression.genes,
        deviations: expression.deviations,
        weights,
        mean_neighbours: adjacency.entries.len() as f64 / rows.len() as f64,
    })
}

fn input(
    matrix: Csr,
    pcs: Option<NonZeroUsize>,
    device: &Device,
    progress: &Progress,
) -> Result<(Features, Weights)> {
    let Some(pcs) = pcs else {
        return Ok((Features::sparse(matrix, device, progress)?, Vec::new()));
    };
    if matrix.rows() * matrix.columns > MAX_DENSE_VALUES || matrix.columns > MAX_DENSE_GENES {
        return Err(Error::input(
            "`input.pcs` is limited to 10,000 genes and to 2^30 cells x genes.",
            "Leave `input.pcs` unset, which keeps the input sparse, or lower `n.features`.",
        ));
    }
    progress.begin("Reducing the input")?;
    let found = principal_components(matrix.to_dense(), pcs.get())?;
    let weights = vec![
        ("input.centre".into(), found.centre.insert_axis(Axis(0))),
        ("input.axes".into(), found.axes),
    ];
    Ok((Features::dense(found.scores, device)?, weights))
}

#[cfg(test)]
mod tests;
