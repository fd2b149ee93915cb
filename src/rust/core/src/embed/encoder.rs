//! An encoder's layers: the one forward pass of training, embedding and prediction.

use super::nn::{Graph, Inputs, Shuffle, Tape, to_array, to_tensor};
use crate::{Error, Progress, Result};
use candle_core::{Device, Tensor};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

/// `M` is a tensor during a pass, and a plain matrix when the encoder is stored.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Encoder<M = Array2<f32>> {
    pub layers: Vec<Layer<M>>,
}

/// The parts act in the order in which they are listed.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Layer<M = Array2<f32>> {
    /// Inputs x outputs.
    pub weight: M,
    /// Each is a row, which is added after one step over the graph.
    pub biases: Vec<M>,
    /// A row with the PReLU's slope for each output. A linear layer has none.
    pub slopes: Option<M>,
}

impl<M> Encoder<M> {
    pub(super) fn convert<N>(&self, convert: impl Fn(&M) -> Result<N>) -> Result<Encoder<N>> {
        let layers = self.layers.iter().map(|layer| {
            Ok(Layer {
                weight: convert(&layer.weight)?,
                biases: layer.biases.iter().map(&convert).collect::<Result<_>>()?,
                slopes: layer.slopes.as_ref().map(&convert).transpose()?,
            })
        });
        Ok(Encoder { layers: layers.collect::<Result<_>>()? })
    }

    /// Its steps over the graph.
    pub(super) fn reach(&self) -> usize {
        self.layers.iter().map(|layer| layer.biases.len()).sum()
    }
}

impl Encoder {
    pub(super) fn width(&self) -> usize {
        self.layers.last().map_or(0, |layer| layer.weight.ncols())
    }

    /// A pass without training.
    pub(super) fn encode(
        &self,
        inputs: &Inputs,
        graph: &Graph,
        device: &Device,
        progress: &Progress,
    ) -> Result<Array2<f32>> {
        let on_device = self.convert(|matrix| to_tensor(matrix.clone(), device))?;
        to_array(&on_device.forward(&mut Tape::new(progress), inputs, graph, None)?)
    }
}

impl Encoder<Tensor> {
    /// With a `shuffle`, the result is paired. Shuffling rows commutes with every step before the
    /// first one over the graph, so those are taken once.
    pub(super) fn forward<'a>(
        &self,
        tape: &mut Tape<'a>,
        inputs: &'a Inputs,
        graph: &'a Graph,
        mut shuffle: Option<&Shuffle>,
    ) -> Result<Tensor> {
        let mut output = None;
        for layer in &self.layers {
            let mut x = match output {
                None => tape.project(inputs, &layer.weight)?,
                Some(earlier) => tape.matmul(&earlier, &layer.weight)?,
            };
            for bias in &layer.biases {
                if let Some(shuffle) = shuffle.take() {
                    x = tape.pair(&x, shuffle)?;
                }
                x = tape.propagate(graph, &x, bias)?;
            }
            if let Some(slopes) = &layer.slopes {
                x = tape.prelu(&x, slopes)?;
            }
            output = Some(x);
        }
        output.ok_or(Error::internal("an encoder has no layer"))
    }
}
