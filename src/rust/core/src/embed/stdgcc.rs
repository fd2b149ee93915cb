//! stDGCC (Zhang et al. 2024): a variational graph autoencoder with a contrastive loss.
//!
//! Its layers have no activations between them, so their weights are multiplied together first.
//! The loss and gradients are those of the layer-by-layer form, but no cell is ever wider than
//! the last layer.

use super::convolution::inputs_of;
use super::nn::{Graph, Inputs, Tape, to_array};
use super::parameters::{Affine, Parameters};
use super::trainer::{Draw, Network};
use super::{Convolution, Embedder, Encoder, History, Layer, Trainer};
use crate::Result;
use crate::features::Values;
use crate::math::dense::select;
use crate::space::Tiles;
use crate::space::smoothing::needed_steps;
use candle_core::Tensor;
use serde::Deserialize;
use std::num::NonZeroUsize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StdgccSettings {
    pub hidden: Vec<NonZeroUsize>,
    pub n_dims: NonZeroUsize,
    /// A cell's own weight in the graph, from 0 to 1.
    /// Measured from the tissue when absent.
    pub lambda: Option<f32>,
    pub variational: bool,
    pub contrast_weight: f32,
    pub reconstruction_weight: f32,
    pub kl_weight: f32,
}

/// The paper's own weight of a cell, which is also the least that is measured.
const PAPER_LAMBDA: f32 = 0.8;

/// The weight with which the four convolutions together smooth no more than the tissue needs.
fn suited_lambda(values: &Values, tiles: &Tiles) -> f32 {
    let Some(scores) = values.components() else { return PAPER_LAMBDA };
    let steps = needed_steps(select(scores.view(), &tiles.cells).view(), &tiles.adjacency);
    let degree = tiles.adjacency.entries.len() as f32 / tiles.cells.len() as f32;
    // The share of a convolution that comes from the neighbours.
    let share = (steps / 4.0).min(1.0) * degree / (degree + 1.0);
    (degree * (1.0 - share) / (share + degree * (1.0 - share) + 1e-9)).max(PAPER_LAMBDA)
}

pub(super) fn learn(
    values: &Values,
    settings: &StdgccSettings,
    trainer: &Trainer,
) -> Result<(Embedder, History)> {
    let Trainer { cells, device, progress, .. } = trainer;
    let own_weight = settings.lambda.unwrap_or_else(|| suited_lambda(values, &cells.tiles));
    let edge_weight = 1.0 - own_weight;
    let graph = Graph::new(&cells.tiles.adjacency, edge_weight, own_weight, device)?;
    let inputs = inputs_of(values, &cells.tiles.cells, device, progress)?;
    let mut parameters = trainer.parameters();
    let network = StdgccNetwork::new(inputs, graph, settings, &mut parameters)?;
    let (encoder, history) = trainer.train(&network, &parameters)?;
    Ok((Embedder::Convolution(Convolution { encoder, edge_weight, own_weight }), history))
}

pub(super) struct StdgccNetwork {
    inputs: Inputs,
    graph: Graph,
    settings: StdgccSettings,
    hidden: Vec<Affine>,
    /// Means, with log-variances beside them if the network is variational.
    head: Affine,
    slopes: Tensor,
    critic: Tensor,
    /// Outputs x (inputs + 1): the bias is the last column.
    first_decoder: Tensor,
    /// Weights are outputs x inputs, and biases are columns.
    later_decoders: Vec<Affine>,
    /// The row (0, ..., 0, 1), which moves a bias to the last column.
    last_column: Tensor,
}

impl StdgccNetwork {
    pub fn new(
        inputs: Inputs,
        graph: Graph,
        settings: &StdgccSettings,
        parameters: &mut Parameters,
    ) -> Result<Self> {
        let width = settings.n_dims.get();
        let widths: Vec<usize> = [inputs.columns]
            .into_iter()
            .chain(settings.hidden.iter().map(|width| width.get()))
            .collect();
        let (mut hidden, mut later_decoders) = (Vec::new(), Vec::new());
        for (pair, depth) in widths.windows(2).zip(1..) {
            let (wide, narrow) = (pair[0], pair[1]);
            hidden.push(parameters.convolution(&format!("encoder{depth}"), (wide, narrow), 1)?);
            let weight =
                parameters.linear(&format!("decoder{depth}.weight"), (wide, narrow), narrow)?;
            let bias = parameters.linear(&format!("decoder{depth}.bias"), (wide, 1), narrow)?;
            later_decoders.insert(0, Affine { weight, bias });
        }
        let narrowest = widths[widths.len() - 1];
        let last_column = (0..=width).map(|column| f32::from(column == width)).collect();
        let moments = 1 + usize::from(settings.variational);
        let head = parameters.convolution("head", (narrowest, width), moments)?;
        let critic = parameters.linear("critic", (width, width), width)?;
        Ok(Self {
            slopes: parameters.slopes("slope", width)?,
            first_decoder: parameters.linear("first_decoder", (narrowest, width + 1), width)?,
            last_column: Tensor::from_vec(last_column, (1, width + 1), critic.device())?,
            settings: settings.clone(),
            head,
            critic,
            inputs,
            graph,
            hidden,
            later_decoders,
        })
    }

    /// The product of the encoder's weights, and each layer's bias carried through the later ones.
    fn fold_encoder(&self, tape: &mut Tape) -> Result<Encoder<Tensor>> {
        let (mut weight, mut biases) = (self.head.weight.clone(), vec![self.head.bias.clone()]);
        for layer in self.hidden.iter().rev() {
            biases.insert(0, tape.matmul(&layer.bias, &weight)?);
            weight = tape.matmul(&layer.weight, &weight)?;
        }
        Ok(Encoder { layers: vec![Layer { weight, biases, slopes: None }] })
    }

    /// The decoder as one genes x (dimensions + 1) matrix.
    fn fold_decoder(&self, tape: &mut Tape) -> Result<Tensor> {
        self.later_decoders.iter().try_fold(self.first_decoder.clone(), |folded, layer| {
            let (carried, bias) = (
                tape.matmul(&layer.weight, &folded)?,
                tape.matmul(&layer.bias, &self.last_column)?,
            );
            tape.add(&carried, &bias)
        })
    }
}

impl Network for StdgccNetwork {
    fn add_loss<'a>(&'a self, tape: &mut Tape<'a>, draw: &Draw) -> Result<()> {
        let settings = &self.settings;
        let folded = self.fold_encoder(tape)?;
        let mut paired = folded.forward(tape, &self.inputs, &self.graph, Some(&draw.shuffle))?;
        if settings.variational {
            paired = tape.sample(&paired, draw.key, settings.kl_weight)?;
        }
        paired = tape.prelu(&paired, &self.slopes)?;
        if settings.contrast_weight > 0.0 {
            tape.contrast(&paired, &self.critic, settings.contrast_weight, true)?;
        }
        if settings.reconstruction_weight > 0.0 {
            let decoder = self.fold_decoder(tape)?;
            tape.reconstruction(&paired, &decoder, &self.inputs, settings.reconstruction_weight)?;
        }
        Ok(())
    }

    fn encoder(&self, tape: &mut Tape) -> Result<Encoder> {
        let mut folded = self.fold_encoder(tape)?;
        folded.layers[0].slopes = Some(self.slopes.clone());
        // The embedding comes from the means, without the log-variances beside them.
        let width = self.settings.n_dims.get();
        folded.convert(|moments| to_array(&moments.narrow(1, 0, width)?.contiguous()?))
    }
}
