//! The sample of cells that the genes, their components and the network are learnt from.

use super::parameters::Parameters;
use super::{Embedder, History, Input, Mixing, ModelSettings, Network, NetworkSettings, Weights};
use super::{denoiser, spaceflow, stdgcc, trainer};
use crate::dense::select;
use crate::expression::{Cells, Normaliser, Source};
use crate::ops::{Tape, to_array};
use crate::order::pick;
use crate::pca::{self, Frame};
use crate::random::{Purpose, stream};
use crate::space::smoothing::needed_steps;
use crate::space::{Layout, Patch};
use crate::sparse::Csr;
use crate::{Error, Progress, Result};
use candle_core::Device;
use ndarray::{Array2, arr2, s};
use std::num::NonZeroUsize;

/// Cells in a tile of the sample, and the width of its border in edges.
const TILE: usize = 256;
const BORDER: usize = 2;

pub(super) struct Sample {
    patch: Patch,
    layout: Layout,
    batches: Vec<usize>,
}

impl Sample {
    /// `batches` and `adjacency` are in the layout's order.
    pub fn draw(
        layout: &Layout,
        adjacency: &Csr,
        batches: &[usize],
        settings: &ModelSettings,
    ) -> Self {
        let budget = settings.sample_size.map_or(usize::MAX, NonZeroUsize::get);
        let patch = Patch::sample(
            adjacency,
            (budget, TILE),
            BORDER,
            &mut stream(settings.seed, Purpose::Tiles, 0),
        );
        Self { layout: layout.select(&patch.cells), batches: pick(batches, &patch.cells), patch }
    }

    pub fn learn_input(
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
                pca::of_sparse(&values, count.get(), progress)
            });
            learnt = Some((normaliser, mean_counts, frame.transpose()?));
            Ok(())
        })?;
        learnt.ok_or(Error::internal("the counts were not visited"))
    }

    /// Adds the network's weights to those of the input.
    pub fn train(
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
