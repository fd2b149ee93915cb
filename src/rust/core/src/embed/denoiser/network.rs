//! The denoiser in training, when it also learns to tell what a hidden cell expresses.
//!
//! Its first layer reads each cell alone, so that it can tell kinds of cell apart before their
//! values are averaged. A cell's own noise cannot be predicted from its neighbours, and so the
//! decoder's output holds only what a neighbourhood shares.

use super::{DenoiserSettings, with_ones};
use crate::Result;
use crate::embed::nn::{Graph, Inputs, Tape, to_array};
use crate::embed::parameters::{Affine, Parameters};
use crate::embed::penalty::Penalty;
use crate::embed::trainer::{Draw, Network};
use crate::embed::{Encoder, Layer, Trainer};
use crate::math::dense::select;
use crate::math::random::{Purpose, stream};
use candle_core::Tensor;
use ndarray::ArrayView2;
use rand::seq::SliceRandom;

/// An epoch hides one of this many folds of the cells, which leaves a cell most of its neighbours.
const FOLDS: usize = 4;
/// The cells are dealt into folds this many times, so that a cell is hidden in varying company.
/// Each fold holds a copy of the input, which is why the folds are not drawn anew in every epoch.
const DEALS: usize = 3;

struct Mask {
    visible: Inputs,
    hidden: Inputs,
}

pub(in crate::embed) struct DenoiserNetwork {
    masks: Vec<Mask>,
    graph: Graph,
    encoder: Encoder<Tensor>,
    pub decoder: Tensor,
    critic: Tensor,
    penalty: Penalty,
    contrast_weight: f32,
    reconstruction_weight: f32,
}

impl DenoiserNetwork {
    /// `scores` are those of the trainer's cells, with a mean square of one.
    pub fn new(
        scores: ArrayView2<f32>,
        graph: Graph,
        trainer: &Trainer,
        settings: &DenoiserSettings,
        parameters: &mut Parameters,
    ) -> Result<Self> {
        let (components, width) = (scores.ncols(), settings.n_dims.get());
        let Affine { weight, bias } = parameters.convolution("layer2", (width, width), 1)?;
        let each_cell = Layer {
            weight: parameters.glorot("layer1.weight", (components + 1, width), 1)?,
            biases: Vec::new(),
            slopes: Some(parameters.slopes("layer1.slope", width)?),
        };
        let neighbourhood = Layer {
            weight,
            // Two steps over the graph, with a bias after the second only.
            biases: vec![bias.zeros_like()?, bias],
            slopes: Some(parameters.slopes("layer2.slope", width)?),
        };
        let layout = &trainer.cells.layout;
        Ok(Self {
            masks: masks(scores, trainer)?,
            encoder: Encoder { layers: vec![each_cell, neighbourhood] },
            decoder: parameters.linear("decoder", (components, width + 1), width)?,
            critic: parameters.linear("critic", (width, width), width)?,
            penalty: Penalty::new(layout, settings.spatial_weight, settings.n_pairs)?,
            contrast_weight: settings.contrast_weight,
            reconstruction_weight: settings.reconstruction_weight / components as f32,
            graph,
        })
    }
}

fn masks(scores: ArrayView2<f32>, trainer: &Trainer) -> Result<Vec<Mask>> {
    let (mut rng, mut masks) = (stream(trainer.seed, Purpose::Masks, 0), Vec::new());
    let core = &trainer.cells.tiles.core;
    let folds = FOLDS.min(core.len());
    // PReLU(a x) = a PReLU(x), so scaling the visible cells up makes up for the hidden ones.
    let whole = with_ones(scores) * (folds as f32 / (folds - 1) as f32);
    for _ in 0..DEALS {
        let mut dealt = core.clone();
        dealt.shuffle(&mut rng);
        for fold in 0..folds {
            let mut cells: Vec<usize> = dealt.iter().copied().skip(fold).step_by(folds).collect();
            cells.sort_unstable();
            let mut visible = whole.clone();
            cells.iter().for_each(|&cell| visible.row_mut(cell).fill(0.0));
            masks.push(Mask {
                visible: Inputs::dense(visible, trainer.device)?,
                hidden: Inputs::dense(select(scores, &cells), trainer.device)?.of_cells(&cells)?,
            });
        }
    }
    Ok(masks)
}

impl Network for DenoiserNetwork {
    fn add_loss<'a>(&'a self, tape: &mut Tape<'a>, draw: &Draw) -> Result<()> {
        let mask = &self.masks[draw.epoch % self.masks.len()];
        let paired = self.encoder.forward(tape, &mask.visible, &self.graph, Some(&draw.shuffle))?;
        tape.contrast(&paired, &self.critic, self.contrast_weight, false)?;
        self.penalty.add_loss(tape, &paired, draw.key)?;
        tape.reconstruction(&paired, &self.decoder, &mask.hidden, self.reconstruction_weight)
    }

    fn encoder(&self, _: &mut Tape) -> Result<Encoder> {
        self.encoder.convert(to_array)
    }
}
