//! The third stage: a graph network, trained on the features, that gives each cell its embedding.

mod convolution;
mod denoiser;
mod encoder;
pub mod nn;
mod parameters;
mod penalty;
mod spaceflow;
mod stdgcc;
mod trainer;

pub use convolution::Convolution;
pub use denoiser::{Denoiser, DenoiserSettings};
pub use encoder::{Encoder, Layer};
pub use spaceflow::SpaceFlowSettings;
pub use stdgcc::StdgccSettings;
pub(crate) use trainer::Trainer;
pub use trainer::{History, Schedule};

use crate::features::Values;
use crate::math::dense::{scatter, zeros};
use crate::space::{Tiles, Tissue};
use crate::{Error, Progress, Result};
use candle_core::Device;
use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::sync::Mutex;

/// Cells that are embedded at once: many beside their border, and few beside the memory.
const STRETCH: usize = if cfg!(test) { 700 } else { 16_384 };
/// Stretches that run side by side, so that no core waits for the steps that use only one.
const AT_ONCE: usize = 4;
/// Each stretch passes once over all cells, so their number is limited.
const MAX_STRETCHES: usize = 256;

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum NetworkSettings {
    Spaceflow(SpaceFlowSettings),
    Denoiser(DenoiserSettings),
    Stdgcc(StdgccSettings),
}

/// What training leaves: the weights that embed any cells.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Embedder {
    /// Of the published networks.
    Convolution(Convolution),
    /// Of SpaceFlow's default recipe.
    Denoiser(Box<Denoiser>),
}

impl Embedder {
    pub(crate) fn learn(
        values: &Values,
        network: &NetworkSettings,
        trainer: &Trainer,
    ) -> Result<(Self, History)> {
        match network {
            NetworkSettings::Spaceflow(settings) => spaceflow::learn(values, settings, trainer),
            NetworkSettings::Denoiser(settings) => denoiser::learn(values, settings, trainer),
            NetworkSettings::Stdgcc(settings) => stdgcc::learn(values, settings, trainer),
        }
    }

    /// Cells x dimensions, in the caller's order of cells. A stretch of tissue is embedded at a
    /// time, with a border so wide that the result is that of all cells at once.
    pub(crate) fn apply(
        &self,
        values: &Values,
        tissue: &Tissue,
        device: &Device,
        progress: &Progress,
    ) -> Result<Array2<f32>> {
        // An edge's weight depends on the neighbours of both its ends.
        let border = self.reach() + 1;
        let order = &tissue.layout.order;
        let embedding = Mutex::new(zeros((order.len(), self.width())));
        let size = STRETCH.max(order.len().div_ceil(MAX_STRETCHES));
        let embed_stretch = |&first: &usize| -> Result<()> {
            let core = first..order.len().min(first + size);
            let tiles = Tiles::around(&tissue.adjacency, core.clone().collect(), border);
            let part = self.embed_core(values, &tiles, device, progress)?;
            trainer::check_finite(&part)?;
            scatter(&mut *embedding.lock().map_err(Error::internal)?, &order[core], part.view());
            Ok(())
        };
        let firsts: Vec<usize> = (0..order.len()).step_by(size).collect();
        let rounds = firsts.chunks(if device.is_cpu() { AT_ONCE } else { 1 });
        for (round, firsts) in rounds.clone().enumerate() {
            progress.report("Embedding", round, rounds.len())?;
            firsts.par_iter().try_for_each(embed_stretch)?;
        }
        embedding.into_inner().map_err(Error::internal)
    }

    fn embed_core(
        &self,
        values: &Values,
        tiles: &Tiles,
        device: &Device,
        progress: &Progress,
    ) -> Result<Array2<f32>> {
        match self {
            Self::Convolution(network) => network.embed_core(values, tiles, device, progress),
            Self::Denoiser(network) => network.embed_core(values, tiles, device, progress),
        }
    }

    /// How many edges away a cell can still have an effect.
    fn reach(&self) -> usize {
        match self {
            Self::Convolution(network) => network.encoder.reach(),
            Self::Denoiser(network) => network.reach(),
        }
    }

    fn width(&self) -> usize {
        match self {
            Self::Convolution(network) => network.encoder.width(),
            Self::Denoiser(network) => network.output.axes.ncols(),
        }
    }
}

#[cfg(test)]
mod tests;
