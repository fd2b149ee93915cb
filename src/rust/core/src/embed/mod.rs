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
use crate::space::{Tiles, Tissue};
use crate::{Progress, Result};
use candle_core::Device;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

/// Cells that are embedded at once: many beside their border, and few beside the memory.
const STRETCH: usize = if cfg!(test) { 700 } else { 65_536 };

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
        let mut embedding = Array2::zeros((order.len(), self.width()));
        for (stretch, rows) in order.chunks(STRETCH).enumerate() {
            progress.report("Embedding", stretch, order.len().div_ceil(STRETCH))?;
            let core = (stretch * STRETCH..).take(rows.len()).collect();
            let tiles = Tiles::around(&tissue.adjacency, core, border);
            let part = self.embed_core(values, &tiles, device, progress)?;
            trainer::check_finite(&part)?;
            for (&row, own) in rows.iter().zip(part.rows()) {
                embedding.row_mut(row).assign(&own);
            }
        }
        Ok(embedding)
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
