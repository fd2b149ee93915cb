//! The networks: from counts and positions to an embedding.

mod denoiser;
mod embedder;
mod encoder;
mod input;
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

use crate::dense::select;
use crate::domains::states;
use crate::expression::{Cells, ExpressionSettings, Normaliser, Source};
use crate::ops::{Hardware, Shuffle, Tape, to_array};
use crate::order::{inverse, pick};
use crate::pca::{self, Frame};
use crate::random::{Purpose, stream};
use crate::space::smoothing::needed_steps;
use crate::space::{GraphSettings, Layout, Patch};
use crate::sparse::Csr;
use crate::{Error, Progress, Result, correction};
use candle_core::Device;
use encoder::Encoder;
use ndarray::{Array2, arr2, s};
use parameters::Parameters;
use serde::Deserialize;
use std::num::NonZeroUsize;

/// Cells in a tile of the training sample, and the width of its border in edges.
const TILE: usize = 256;
const BORDER: usize = 2;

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
    let budget = settings.sample_size.map_or(usize::MAX, NonZeroUsize::get);
    let patch =
        Patch::sample(&adjacency, (budget, TILE), BORDER, &mut stream(seed, Purpose::Tiles, 0));
    let batches = pick(data.batches, &layout.order);
    let sample = Sample {
        layout: layout.select(&patch.cells),
        batches: pick(&batches, &patch.cells),
        patch,
    };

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

/// The cells that everything is learnt from.
struct Sample {
    patch: Patch,
    layout: Layout,
    batches: Vec<usize>,
}

impl Sample {
    fn learn_input(
        &self,
        source: &dyn Source,
        chosen: Option<&[usize]>,
        settings: &ModelSettings,
        progress: &Progress,
    ) -> Result<(Normaliser, Vec<f64>, Option<Frame>)> {
        let mut learnt = None;
        source.visit(&self.layout.order, &mut |counts, columns| {
            let cells = Cells { columns, adjacency: &self.patch.adjacency, batches: &self.batches };
            let normaliser =
                Normaliser::learn(counts, &cells, chosen, &settings.expression, progress)?;
            let mean_counts = normaliser.mean_counts(counts, columns, progress)?;
            let frame = settings.input_pcs.map(|count| -> Result<Frame> {
                progress.begin("Reducing the input")?;
                let values = normaliser.apply(counts, columns, progress)?;
                Ok(pca::of_sparse(&values, count.get(), progress)?.frame)
            });
            learnt = Some((normaliser, mean_counts, frame.transpose()?));
            Ok(())
        })?;
        learnt.ok_or(Error::internal("the counts were not visited"))
    }

    /// Adds the network's weights to those of the input.
    fn train(
        &self,
        input: &Input,
        mut weights: Weights,
        settings: &ModelSettings,
        device: &Device,
        progress: &Progress,
    ) -> Result<(Embedder, History)> {
        let (Self { patch, layout, batches }, seed) = (self, settings.seed);
        let mut parameters = Parameters::new(seed, device);
        let mut run = |network: &dyn Network, parameters: &Parameters| -> Result<History> {
            let history =
                trainer::train(network, parameters, batches, &settings.schedule, seed, progress)?;
            weights.extend(network.encoder(&mut Tape::new(progress))?.store()?);
            Ok(history)
        };
        let features = || input.features(&patch.cells, device, progress);
        let (mixing, history) = match &settings.network {
            NetworkSettings::Spaceflow(own) => {
                let mixing = Mixing::Convolution { edge: 1.0, own: 1.0 };
                let graph = mixing.graph(&patch.adjacency, device)?;
                let network =
                    spaceflow::SpaceFlow::new(features()?, graph, layout, own, &mut parameters)?;
                (mixing, run(&network, &parameters)?)
            }
            NetworkSettings::Stdgcc(own) => {
                let mixing = Mixing::Convolution { edge: 1.0 - own.lambda, own: own.lambda };
                let graph = mixing.graph(&patch.adjacency, device)?;
                let network = stdgcc::Stdgcc::new(features()?, graph, own, &mut parameters)?;
                (mixing, run(&network, &parameters)?)
            }
            NetworkSettings::Denoiser(own) => {
                let scores = input.components().ok_or(Error::internal("no components"))?;
                let scores = select(scores.view(), &patch.cells);
                let steps =
                    own.smoothing.unwrap_or_else(|| needed_steps(scores.view(), &patch.adjacency));
                let unit =
                    scores.mapv(f64::from).pow2().mean().unwrap_or(0.0).sqrt().max(1e-6) as f32;
                let mixing = Mixing::Denoising { steps, share: own.network_share };
                let tissue = (mixing.graph(&patch.adjacency, device)?, patch, layout);
                let network = denoiser::Denoiser::new(
                    (scores / unit).view(),
                    tissue,
                    own,
                    (&mut parameters, seed),
                )?;
                let history = run(&network, &parameters)?;
                weights.push(("input.unit".into(), arr2(&[[unit]])));
                weights.push(("decoder".into(), to_array(&network.decoder)?));
                (mixing, history)
            }
        };
        let mut embedder = Embedder { weights, mixing };
        if let NetworkSettings::Denoiser(own) = &settings.network {
            let blend = embedder.embed_patch(input, patch, device, progress)?;
            let frame = principal_frame(blend, own.spaceflow.n_dims.get())?;
            embedder.weights.extend(Embedder::frame_weights("output", frame));
        }
        Ok((embedder, history))
    }
}

/// Has `width` axes; those that the points cannot fill are zero.
fn principal_frame(points: Array2<f32>, width: usize) -> Result<Frame> {
    if !points.iter().all(|value| value.abs() < 1e15) {
        return Err(trainer::diverged());
    }
    let Frame { centre, axes: found } = pca::of_dense(points, width)?.frame;
    let mut axes = Array2::zeros((found.nrows(), width));
    axes.slice_mut(s![.., ..found.ncols()]).assign(&found);
    Ok(Frame { centre, axes })
}

#[cfg(test)]
mod tests;
