//! An encoder as a list of steps: the one forward pass of training, embedding and prediction.

use crate::ops::{Features, Graph, Shuffle, Tape, to_array, to_tensor};
use crate::{Error, Result};
use candle_core::{Device, Tensor};
use ndarray::{Array2, Axis};

/// Matrices by name.
pub type Weights = Vec<(String, Array2<f32>)>;

/// Each tensor is named as it is stored, and the end of its name says what it does: a `weight`
/// multiplies, a `slope` rectifies, and each row of `bias` or `biases` is added after one step over
/// the graph. The first is a weight.
pub(super) struct Encoder(pub Vec<(String, Tensor)>);

fn is_step(name: &str) -> bool {
    ["weight", "slope", "bias", "biases"].iter().any(|kind| name.ends_with(kind))
}

impl Encoder {
    pub fn load(weights: &Weights, device: &Device) -> Result<Self> {
        let mut steps = Vec::new();
        for (name, values) in weights.iter().filter(|(name, _)| is_step(name)) {
            let height = if name.ends_with("biases") { 1 } else { values.nrows() };
            for part in values.axis_chunks_iter(Axis(0), height) {
                steps.push((name.clone(), to_tensor(part.to_owned(), device)?));
            }
        }
        Ok(Self(steps))
    }

    /// Steps of one name become the rows of one matrix.
    pub fn store(&self) -> Result<Weights> {
        let stack = |same: &[(String, Tensor)]| {
            let rows: Vec<&Tensor> = same.iter().map(|(_, tensor)| tensor).collect();
            Ok((same[0].0.clone(), to_array(&Tensor::cat(&rows, 0)?)?))
        };
        self.0.chunk_by(|a, b| a.0 == b.0).map(stack).collect()
    }

    /// How many edges away a cell can still have an effect.
    pub fn hops(&self) -> usize {
        self.0.iter().filter(|(name, _)| name.contains("bias")).count()
    }

    /// With a `shuffle`, the result is paired. Shuffling rows commutes with every step before the
    /// first one over the graph, so those are taken once.
    pub fn run<'a>(
        &self,
        tape: &mut Tape<'a>,
        (features, graph): (&'a Features, &'a Graph),
        mut shuffle: Option<&Shuffle>,
    ) -> Result<Tensor> {
        let ((_, first), later) = self.0.split_first().ok_or(Error::internal("no weights"))?;
        let mut x = tape.project(features, first)?;
        for (name, tensor) in later {
            x = if name.ends_with("weight") {
                tape.matmul(&x, tensor)?
            } else if name.ends_with("slope") {
                tape.prelu(&x, tensor)?
            } else {
                let x = shuffle.take().map_or(Ok(x.clone()), |shuffle| tape.pair(&x, shuffle))?;
                tape.propagate(graph, &x, tensor)?
            };
        }
        Ok(x)
    }
}
