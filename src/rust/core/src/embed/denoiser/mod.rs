//! The embedder of SpaceFlow's default recipe: a blend of the smoothed components, and of what a
//! network predicts for a cell from its neighbourhood.

mod network;

#[cfg(test)]
pub(super) use network::DenoiserNetwork;

use super::nn::{Graph, Inputs, to_array};
use super::trainer::check_finite;
use super::{Embedder, Encoder, History, Trainer};
use crate::features::Values;
use crate::math::dense::{product, select};
use crate::math::pca::{self, Projection};
use crate::math::sparse::Csr;
use crate::space::Tiles;
use crate::space::smoothing::{needed_steps, smooth};
use crate::{Error, Progress, Result};
use candle_core::Device;
use ndarray::{Array2, ArrayView2, s};
use serde::{Deserialize, Serialize};
use std::num::NonZeroUsize;

/// Steps of smoothing that the network takes itself, as SpaceFlow's two convolutions do.
const NETWORK_STEPS: f32 = 2.0;
/// The network has few weights, and learns as well from this part of the budget as from all of it.
const BUDGET_SHARE: usize = 4;
const MIN_CELLS: usize = 4000;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DenoiserSettings {
    pub n_dims: NonZeroUsize,
    pub spatial_weight: f32,
    pub n_pairs: Option<NonZeroUsize>,
    pub contrast_weight: f32,
    pub reconstruction_weight: f32,
    pub network_share: f32,
    /// Steps of smoothing; measured from the tissue when absent.
    pub smoothing: Option<f32>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Denoiser {
    /// The root mean square of the fitted components, by which the network's input is divided.
    pub input_scale: f32,
    pub encoder: Encoder,
    /// Components x (width + 1): the bias is the last column.
    pub decoder: Array2<f32>,
    /// The decoder's share of the blend; the rest is the smoothed input.
    pub network_share: f32,
    /// Steps of smoothing in all, the network's included.
    pub smoothing: f32,
    /// From the blend to its principal components, which are the embedding.
    pub output: Projection,
}

pub(super) fn learn(
    values: &Values,
    settings: &DenoiserSettings,
    trainer: &Trainer,
) -> Result<(Embedder, History)> {
    let Trainer { cells, device, progress, .. } = trainer;
    let scores = components(values, &cells.tiles)?;
    let adjacency = &cells.tiles.adjacency;
    let smoothing = settings.smoothing.unwrap_or_else(|| needed_steps(scores.view(), adjacency));
    let input_scale = scores.mapv(f64::from).pow2().mean().unwrap_or(0.0).sqrt().max(1e-6) as f32;

    let mut parameters = trainer.parameters();
    let fewer = cells.thinned((cells.budget / BUDGET_SHARE).max(MIN_CELLS));
    let trainer = &Trainer { cells: &fewer, ..*trainer };
    let graph = network_graph(&fewer.tiles.adjacency, smoothing, device)?;
    let scaled = select(scores.view(), &fewer.tiles.cells) / input_scale;
    let network =
        network::DenoiserNetwork::new(scaled.view(), graph, trainer, settings, &mut parameters)?;
    let (encoder, history) = trainer.train(&network, &parameters)?;
    let mut denoiser = Denoiser {
        input_scale,
        encoder,
        decoder: to_array(&network.decoder)?,
        network_share: settings.network_share,
        smoothing,
        output: Projection::default(),
    };
    drop(network);
    let blend = denoiser.blend(values, &cells.tiles, device, progress)?;
    denoiser.output = principal_axes(blend, settings.n_dims.get())?;
    Ok((Embedder::Denoiser(Box::new(denoiser)), history))
}

impl Denoiser {
    pub(super) fn reach(&self) -> usize {
        self.encoder.reach() + (self.smoothing - NETWORK_STEPS).max(0.0).ceil() as usize
    }

    pub(super) fn embed_core(
        &self,
        values: &Values,
        tiles: &Tiles,
        device: &Device,
        progress: &Progress,
    ) -> Result<Array2<f32>> {
        Ok(self.output.project(self.blend(values, tiles, device, progress)?.view()))
    }

    /// For the tiles' core.
    fn blend(
        &self,
        values: &Values,
        tiles: &Tiles,
        device: &Device,
        progress: &Progress,
    ) -> Result<Array2<f32>> {
        let scores = components(values, tiles)? / self.input_scale;
        let graph = network_graph(&tiles.adjacency, self.smoothing, device)?;
        let inputs = Inputs::dense(with_ones(scores.view()), device)?;
        let hidden = self.encoder.encode(&inputs, &graph, device, progress)?;
        let width = hidden.ncols();
        let decoded = product(hidden.view(), self.decoder.slice(s![.., ..width]).t())
            + self.decoder.column(width);

        let early_steps = self.smoothing.min(NETWORK_STEPS);
        let mut blend = smooth(scores, &tiles.adjacency, early_steps, progress)?;
        blend.zip_mut_with(&decoded, |own, decoded| *own += self.network_share * (decoded - *own));
        let blend = smooth(blend, &tiles.adjacency, self.smoothing - NETWORK_STEPS, progress)?;
        Ok(select(blend.view(), &tiles.core))
    }
}

fn components(values: &Values, tiles: &Tiles) -> Result<Array2<f32>> {
    let scores = values.components().ok_or(Error::internal("the denoiser needs components"))?;
    Ok(select(scores.view(), &tiles.cells))
}

/// Where the tissue needs less smoothing than the network's steps give, each is a part of a step.
fn network_graph(adjacency: &Csr, smoothing: f32, device: &Device) -> Result<Graph> {
    Graph::averaging(adjacency, (smoothing / NETWORK_STEPS).min(1.0), device)
}

/// Appends a column of ones, whose weights are the first layer's bias.
fn with_ones(values: ArrayView2<f32>) -> Array2<f32> {
    let mut wider = Array2::ones((values.nrows(), values.ncols() + 1));
    wider.slice_mut(s![.., ..values.ncols()]).assign(&values);
    wider
}

/// Has `width` axes; those that the points cannot fill are zero.
fn principal_axes(points: Array2<f32>, width: usize) -> Result<Projection> {
    check_finite(&points)?;
    let Projection { centre, axes: found } = pca::of_dense(points, width)?.projection;
    let mut axes = Array2::zeros((found.nrows(), width));
    axes.slice_mut(s![.., ..found.ncols()]).assign(&found);
    Ok(Projection { centre, axes })
}
