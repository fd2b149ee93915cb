//! The network of SpaceFlow's default recipe, which also learns to tell what a hidden cell expresses.
//!
//! Its first layer reads each cell alone, so that it can tell kinds of cell apart before their
//! values are averaged. A cell's own noise cannot be predicted from its neighbours, and so the
//! decoder's output holds only what a neighbourhood shares.

use super::encoder::Encoder;
use super::parameters::{Layer, Parameters};
use super::spaceflow::{Penalty, SpaceFlowSettings};
use super::{Draw, Network};
use crate::Result;
use crate::dense::select;
use crate::ops::{Features, Graph, Tape};
use crate::random::{Purpose, stream};
use crate::space::{Layout, Patch};
use candle_core::Tensor;
use ndarray::{Array2, ArrayView2, s};
use rand::seq::SliceRandom;
use serde::Deserialize;

/// An epoch hides one of this many folds of the cells.
const FOLDS: usize = 4;
/// The cells are dealt into folds this many times.
const DEALS: usize = 3;

#[derive(Clone, Debug, Deserialize)]
pub struct DenoiserSettings {
    pub spaceflow: SpaceFlowSettings,
    pub contrast_weight: f32,
    pub reconstruction_weight: f32,
    /// The network's share of the embedding; the rest is the averaged input.
    pub network_share: f32,
    /// Steps of averaging; measured from the tissue when absent.
    pub smoothing: Option<f32>,
}

struct Mask {
    visible: Features,
    hidden: Features,
}

pub(super) struct Denoiser {
    masks: Vec<Mask>,
    graph: Graph,
    encoder: Encoder,
    /// Components x (width + 1): the bias is the last column.
    pub decoder: Tensor,
    critic: Tensor,
    penalty: Penalty,
    contrast_weight: f32,
    reconstruction_weight: f32,
}

/// Appends a column of ones, whose weights are the first layer's bias.
pub(super) fn with_ones(values: ArrayView2<f32>) -> Array2<f32> {
    let mut wider = Array2::ones((values.nrows(), values.ncols() + 1));
    wider.slice_mut(s![.., ..values.ncols()]).assign(&values);
    wider
}

impl Denoiser {
    /// `scores` are those of the patch's cells, with a mean square of one.
    pub fn new(
        scores: ArrayView2<f32>,
        (graph, patch, layout): (Graph, &Patch, &Layout),
        settings: &DenoiserSettings,
        (parameters, seed): (&mut Parameters, i32),
    ) -> Result<Self> {
        let (mut rng, mut masks) = (stream(seed, Purpose::Masks, 0), Vec::new());
        let folds = FOLDS.min(patch.core.len());
        // A rectifier keeps a factor, so scaling the visible cells makes up for the hidden ones.
        let whole = with_ones(scores) * (folds as f32 / (folds - 1) as f32);
        for _ in 0..DEALS {
            let mut dealt = patch.core.clone();
            dealt.shuffle(&mut rng);
            for fold in 0..folds {
                let mut cells: Vec<usize> =
                    dealt.iter().copied().skip(fold).step_by(folds).collect();
                cells.sort_unstable();
                let mut visible = whole.clone();
                cells.iter().for_each(|&cell| visible.row_mut(cell).fill(0.0));
                masks.push(Mask {
                    visible: Features::dense(visible, &parameters.device)?,
                    hidden: Features::dense(select(scores, &cells), &parameters.device)?
                        .of_cells(&cells)?,
                });
            }
        }
        let (inputs, width) = (scores.ncols(), settings.spaceflow.n_dims.get());
        let Layer { weight, bias } = parameters.convolution("layer2", (width, width), 1)?;
        let steps = [
            ("layer1.weight", parameters.glorot("layer1.weight", (inputs + 1, width), 1)?),
            ("layer1.slope", parameters.slopes("layer1.slope", width)?),
            ("layer2.weight", weight),
            ("layer2.biases", bias.zeros_like()?),
            ("layer2.biases", bias),
            ("layer2.slope", parameters.slopes("layer2.slope", width)?),
        ];
        Ok(Self {
            encoder: Encoder(steps.map(|(name, tensor)| (name.into(), tensor)).into()),
            decoder: parameters.linear("decoder", (inputs, width + 1), width)?,
            critic: parameters.linear("critic", (width, width), width)?,
            penalty: Penalty::new(layout, &settings.spaceflow)?,
            contrast_weight: settings.contrast_weight,
            reconstruction_weight: settings.reconstruction_weight / inputs as f32,
            masks,
            graph,
        })
    }
}

impl Network for Denoiser {
    fn add_loss<'a>(&'a self, tape: &mut Tape<'a>, draw: &Draw) -> Result<()> {
        let mask = &self.masks[draw.epoch % self.masks.len()];
        let paired = self.encoder.run(tape, (&mask.visible, &self.graph), Some(&draw.shuffle))?;
        tape.contrast(&paired, &self.critic, self.contrast_weight, false)?;
        self.penalty.add(tape, &paired, draw.key)?;
        tape.reconstruction(&paired, &self.decoder, &mask.hidden, self.reconstruction_weight)
    }

    fn encoder(&self, _: &mut Tape) -> Result<Encoder> {
        Ok(Encoder(self.encoder.0.clone()))
    }
}
