//! SpaceFlow (Ren et al. 2022): Deep Graph Infomax with a spatial penalty.

use super::convolution::inputs_of;
use super::nn::{Graph, Inputs, Tape, to_array};
use super::parameters::{Affine, Parameters};
use super::penalty::Penalty;
use super::trainer::{Draw, Network};
use super::{Convolution, Embedder, Encoder, History, Layer, Trainer};
use crate::Result;
use crate::features::Values;
use crate::space::Layout;
use candle_core::Tensor;
use serde::Deserialize;
use std::num::NonZeroUsize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpaceFlowSettings {
    pub n_dims: NonZeroUsize,
    pub spatial_weight: f32,
    /// Distinct pairs of cells in an epoch's penalty; all of them when absent.
    pub n_pairs: Option<NonZeroUsize>,
}

pub(super) fn learn(
    values: &Values,
    settings: &SpaceFlowSettings,
    trainer: &Trainer,
) -> Result<(Embedder, History)> {
    let Trainer { cells, device, progress, .. } = trainer;
    let (edge_weight, own_weight) = (1.0, 1.0);
    let graph = Graph::new(&cells.tiles.adjacency, edge_weight, own_weight, device)?;
    let inputs = inputs_of(values, &cells.tiles.cells, device, progress)?;
    let mut parameters = trainer.parameters();
    let network = SpaceFlowNetwork::new(inputs, graph, &cells.layout, settings, &mut parameters)?;
    let (encoder, history) = trainer.train(&network, &parameters)?;
    Ok((Embedder::Convolution(Convolution { encoder, edge_weight, own_weight }), history))
}

pub(super) struct SpaceFlowNetwork {
    inputs: Inputs,
    graph: Graph,
    encoder: Encoder<Tensor>,
    /// Scores a cell against the summary of all cells, in the contrastive loss.
    critic: Tensor,
    penalty: Penalty,
}

impl SpaceFlowNetwork {
    pub fn new(
        inputs: Inputs,
        graph: Graph,
        layout: &Layout,
        settings: &SpaceFlowSettings,
        parameters: &mut Parameters,
    ) -> Result<Self> {
        let (width, mut layers) = (settings.n_dims.get(), Vec::new());
        for (name, height) in [("layer1", inputs.columns), ("layer2", width)] {
            let Affine { weight, bias } = parameters.convolution(name, (height, width), 1)?;
            let slopes = Some(parameters.slopes(&format!("{name}.slope"), width)?);
            layers.push(Layer { weight, biases: vec![bias], slopes });
        }
        Ok(Self {
            encoder: Encoder { layers },
            critic: parameters.linear("critic", (width, width), width)?,
            penalty: Penalty::new(layout, settings.spatial_weight, settings.n_pairs)?,
            inputs,
            graph,
        })
    }
}

impl Network for SpaceFlowNetwork {
    fn add_loss<'a>(&'a self, tape: &mut Tape<'a>, draw: &Draw) -> Result<()> {
        let paired = self.encoder.forward(tape, &self.inputs, &self.graph, Some(&draw.shuffle))?;
        tape.contrast(&paired, &self.critic, 1.0, false)?;
        self.penalty.add_loss(tape, &paired, draw.key)
    }

    fn encoder(&self, _: &mut Tape) -> Result<Encoder> {
        self.encoder.convert(to_array)
    }
}
