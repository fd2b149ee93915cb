//! What training leaves: weights that embed any cells, a stretch of tissue at a time.

use super::denoiser::with_ones;
use super::encoder::{Encoder, Weights};
use super::input::Input;
use super::trainer::diverged;
use crate::dense::{product, select};
use crate::ops::{Features, Graph, Tape, to_array};
use crate::pca::Frame;
use crate::space::Patch;
use crate::space::smoothing::smooth;
use crate::sparse::Csr;
use crate::{Error, Progress, Result};
use candle_core::Device;
use ndarray::{Array2, Axis, s};
use serde::{Deserialize, Serialize};

/// Cells that are embedded at once, with a border.
const STRETCH: usize = if cfg!(test) { 700 } else { 65_536 };
/// Steps of averaging within the denoiser.
const DENOISER_STEPS: f32 = 2.0;

/// How a network takes in a cell's neighbours.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mixing {
    /// A graph convolution with these weights.
    Convolution { edge: f32, own: f32 },
    /// The denoiser's decoded output makes up `share` of the embedding, and the input the rest.
    /// Both are averaged for `steps` in all.
    Denoising { steps: f32, share: f32 },
}

impl Mixing {
    pub(super) fn graph(self, adjacency: &Csr, device: &Device) -> Result<Graph> {
        match self {
            Self::Convolution { edge, own } => Graph::new(adjacency, edge, own, device),
            Self::Denoising { steps, .. } => {
                Graph::averaging(adjacency, (steps / DENOISER_STEPS).min(1.0), device)
            }
        }
    }
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Embedder {
    pub weights: Weights,
    pub mixing: Mixing,
}

impl Embedder {
    pub(crate) fn find(&self, name: &str) -> Option<&Array2<f32>> {
        self.weights.iter().find(|(own, _)| own == name).map(|(_, values)| values)
    }

    /// The frame `input` or `output`, if there is one.
    pub(crate) fn frame(&self, name: &str) -> Option<Frame> {
        let centre = self.find(&format!("{name}.centre"))?.row(0).to_owned();
        Some(Frame { centre, axes: self.find(&format!("{name}.axes"))?.clone() })
    }

    pub(super) fn frame_weights(name: &str, frame: Frame) -> [(String, Array2<f32>); 2] {
        [
            (format!("{name}.centre"), frame.centre.insert_axis(Axis(0))),
            (format!("{name}.axes"), frame.axes),
        ]
    }

    /// Row `order[i]` of the result is cell `i` of the input.
    pub(crate) fn embed(
        &self,
        (input, adjacency): (&Input, &Csr),
        order: &[usize],
        device: &Device,
        progress: &Progress,
    ) -> Result<Array2<f32>> {
        let later = match self.mixing {
            Mixing::Convolution { .. } => 0,
            Mixing::Denoising { steps, .. } => (steps - DENOISER_STEPS).max(0.0).ceil() as usize,
        };
        // An edge's weight depends on the neighbours of both its ends.
        let hops = Encoder::load(&self.weights, device)?.hops() + later + 1;
        let (cells, mut embedding) = (order.len(), Array2::zeros((0, 0)));
        for first in (0..cells).step_by(STRETCH) {
            progress.report("Embedding", first / STRETCH, cells.div_ceil(STRETCH))?;
            let patch =
                Patch::around(adjacency, (first..cells.min(first + STRETCH)).collect(), hops);
            let part = self.embed_patch(input, &patch, device, progress)?;
            // Squared distances between cells must not overflow either.
            if !part.iter().all(|value| value.abs() < 1e15) {
                return Err(diverged());
            }
            if first == 0 {
                embedding = Array2::zeros((cells, part.ncols()));
            }
            for (&row, values) in order[first..].iter().zip(part.rows()) {
                embedding.row_mut(row).assign(&values);
            }
        }
        Ok(embedding)
    }

    /// The embedding of the patch's core.
    pub(super) fn embed_patch(
        &self,
        input: &Input,
        patch: &Patch,
        device: &Device,
        progress: &Progress,
    ) -> Result<Array2<f32>> {
        let (encoder, graph) =
            (Encoder::load(&self.weights, device)?, self.mixing.graph(&patch.adjacency, device)?);
        let encode = |features: Features| {
            to_array(&encoder.run(&mut Tape::new(progress), (&features, &graph), None)?)
        };
        let Mixing::Denoising { steps, share } = self.mixing else {
            let hidden = encode(input.features(&patch.cells, device, progress)?)?;
            return Ok(select(hidden.view(), &patch.core));
        };
        let (Some(scores), Some(decoder), Some(unit)) =
            (input.components(), self.find("decoder"), self.find("input.unit"))
        else {
            return Err(Error::internal("the denoiser lacks a part"));
        };
        let scores = select(scores.view(), &patch.cells) / unit[[0, 0]];
        let hidden = encode(Features::dense(with_ones(scores.view()), device)?)?;
        let width = hidden.ncols();
        let decoded =
            product(hidden.view(), decoder.slice(s![.., ..width]).t()) + decoder.column(width);
        let mut blend = smooth(scores, &patch.adjacency, steps.min(DENOISER_STEPS), progress)?;
        blend.zip_mut_with(&decoded, |own, decoded| *own += share * (decoded - *own));
        let blend = smooth(blend, &patch.adjacency, steps - DENOISER_STEPS, progress)?;
        let core = select(blend.view(), &patch.core);
        Ok(self.frame("output").map(|frame| frame.project(core.view())).unwrap_or(core))
    }
}
