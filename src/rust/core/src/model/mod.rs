//! The networks: from counts and positions to an embedding.

mod denoiser;
mod embedder;
mod encoder;
mod input;
mod learning;
mod parameters;
mod spaceflow;
mod stdgcc;
mod trainer;

pub use denoiser::DenoiserSettings;
pub use embedder::{Embedder, Mixing};
pub use encoder::Weights;
pub(crate) use input::Input;
pub use spaceflow::SpaceFlowSettings;
pub use stdgcc::StdgccSettings;
pub use trainer::{History, Schedule};

use crate::domains::states;
use crate::expression::{ExpressionSettings, Normaliser, Source};
use crate::ops::{Hardware, Shuffle, Tape};
use crate::order::{inverse, pick};
use crate::space::{GraphSettings, Layout};
use crate::sparse::Csr;
use crate::{Progress, Result, correction};
use candle_core::Device;
use encoder::Encoder;
use learning::Sample;
use ndarray::Array2;
use serde::Deserialize;
use std::num::NonZeroUsize;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NetworkSettings {
    Spaceflow(SpaceFlowSettings),
    Denoiser(DenoiserSettings),
    Stdgcc(StdgccSettings),
}

#[derive(Clone, Debug, Deserialize)]
pub struct ModelSettings {
    pub expression: ExpressionSettings,
    /// Replace the genes by this many principal components. The denoiser needs them.
    pub input_pcs: Option<NonZeroUsize>,
    /// Whether to shift the batches' components onto each other.
    #[serde(default)]
    pub correct_batches: bool,
    /// Learn from tiles of about this many cells in all; from every cell when absent.
    pub sample_size: Option<NonZeroUsize>,
    pub graph: GraphSettings,
    pub network: NetworkSettings,
    pub schedule: Schedule,
    pub seed: i32,
}

pub struct Data<'a> {
    pub counts: &'a dyn Source,
    pub layout: Layout,
    /// Each cell's batch.
    pub batches: &'a [usize],
}

/// In the input's order.
pub struct Embedded {
    /// Cells x dimensions.
    pub embedding: Array2<f32>,
    /// Whether a cell has both counts and a spatial neighbour. Others embed as outliers.
    pub grounded: Vec<bool>,
    /// Each cell's own kind of expression, where the input is principal components.
    pub states: Option<Vec<u32>>,
}

pub struct Fit {
    pub cells: Embedded,
    pub history: History,
    pub normaliser: Normaliser,
    /// Each gene's mean count, once cells are scaled.
    pub mean_counts: Vec<f64>,
    pub embedder: Embedder,
    pub mean_neighbours: f64,
}

/// What differs from epoch to epoch.
struct Draw {
    epoch: usize,
    shuffle: Shuffle,
    key: u32,
}

/// A network is a loss over the shared operations.
trait Network {
    fn add_loss<'a>(&'a self, tape: &mut Tape<'a>, draw: &Draw) -> Result<()>;
    /// The steps that give the embedding.
    fn encoder(&self, tape: &mut Tape) -> Result<Encoder>;
}

/// Genes in `chosen`, which ascend, replace the variable ones.
pub fn fit(
    data: &Data,
    chosen: Option<&[usize]>,
    settings: &ModelSettings,
    hardware: &Hardware,
    progress: &Progress,
) -> Result<Fit> {
    let (layout, device, seed) = (&data.layout, &hardware.device, settings.seed);
    let adjacency = layout.graph(&settings.graph, progress)?;
    let batches = pick(data.batches, &layout.order);
    let sample = Sample::draw(layout, &adjacency, &batches, settings);

    let (normaliser, mean_counts, frame) =
        sample.learn_input(data.counts, chosen, settings, progress)?;
    let (mut input, has_counts) =
        Input::read(data.counts, layout, (&normaliser, frame.as_ref()), progress)?;
    let mut weights: Weights =
        frame.into_iter().flat_map(|frame| Embedder::frame_weights("input", frame)).collect();
    if let (Input::Components(scores), true) = (&mut input, settings.correct_batches) {
        let anchors = correction::align(scores, (&adjacency, &batches), None, seed, progress)?;
        weights.push(("input.anchors".into(), anchors));
    }
    let (embedder, history) = sample.train(&input, weights, settings, device, progress)?;
    Ok(Fit {
        cells: embed_all(
            &embedder,
            (&input, &has_counts),
            (layout, &adjacency),
            (seed, device),
            progress,
        )?,
        mean_neighbours: adjacency.entries.len() as f64 / adjacency.rows() as f64,
        history,
        normaliser,
        mean_counts,
        embedder,
    })
}

pub(crate) fn embed_all(
    embedder: &Embedder,
    (input, has_counts): (&Input, &[bool]),
    (layout, adjacency): (&Layout, &Csr),
    (seed, device): (i32, &Device),
    progress: &Progress,
) -> Result<Embedded> {
    let rows = inverse(&layout.order);
    let states = input.components().map(|scores| states::of(scores.view(), seed, progress));
    Ok(Embedded {
        states: states.transpose()?.map(|states| pick(&states, &rows)),
        embedding: embedder.embed((input, adjacency), &layout.order, device, progress)?,
        grounded: rows
            .iter()
            .map(|&row| has_counts[row] && !adjacency.row(row).is_empty())
            .collect(),
    })
}

#[cfg(test)]
mod tests;
