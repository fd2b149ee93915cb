//! A network's trainable matrices, started from the seed: candle's CPU generator takes none.

use crate::Result;
use crate::math::random::{Generator, Purpose, stream};
use candle_core::{Device, Tensor, Var};
use candle_nn::VarMap;
use rand::Rng;

pub(super) struct Parameters {
    pub variables: VarMap,
    device: Device,
    rng: Generator,
}

impl Parameters {
    pub fn new(seed: i32, device: &Device) -> Self {
        Self {
            variables: VarMap::new(),
            device: device.clone(),
            rng: stream(seed, Purpose::Weights, 0),
        }
    }

    fn insert(&mut self, name: &str, shape: (usize, usize), values: Vec<f32>) -> Result<Tensor> {
        let variable = Var::from_vec(values, shape, &self.device)?;
        let tensor = variable.as_tensor().clone();
        self.variables.data().lock().expect("no holder panics").insert(name.into(), variable);
        Ok(tensor)
    }

    fn uniform(&mut self, name: &str, shape: (usize, usize), bound: f32) -> Result<Tensor> {
        let values = (0..shape.0 * shape.1)
            .map(|_| bound * (2.0 * self.rng.random::<f32>() - 1.0))
            .collect();
        self.insert(name, shape, values)
    }

    /// Uniform within `1 / sqrt(inputs)`, as a linear layer starts in PyTorch.
    pub fn linear(&mut self, name: &str, shape: (usize, usize), inputs: usize) -> Result<Tensor> {
        self.uniform(name, shape, (inputs as f32).sqrt().recip())
    }

    /// `copies` Glorot-uniform matrices side by side.
    pub fn glorot(&mut self, name: &str, shape: (usize, usize), copies: usize) -> Result<Tensor> {
        let (inputs, outputs) = shape;
        self.uniform(name, (inputs, copies * outputs), (6.0 / (inputs + outputs) as f32).sqrt())
    }

    /// `copies` graph convolutions side by side, with zero biases.
    pub fn convolution(
        &mut self,
        name: &str,
        shape: (usize, usize),
        copies: usize,
    ) -> Result<Affine> {
        let width = copies * shape.1;
        Ok(Affine {
            weight: self.glorot(&format!("{name}.weight"), shape, copies)?,
            bias: self.insert(&format!("{name}.bias"), (1, width), vec![0.0; width])?,
        })
    }

    pub fn slopes(&mut self, name: &str, width: usize) -> Result<Tensor> {
        self.insert(name, (1, width), vec![0.25; width])
    }
}

pub(super) struct Affine {
    pub weight: Tensor,
    pub bias: Tensor,
}
