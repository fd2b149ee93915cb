//! Reverse-mode differentiation.
//!
//! candle's own backward pass keeps every intermediate tensor, and adds each gradient to a fresh
//! zero tensor on one thread. This tape keeps only what an operation asks for, and moves gradients.

use super::linear::combine;
use crate::{Progress, Result};
use candle_core::{Tensor, TensorId};
use std::collections::HashMap;

#[derive(Default)]
pub(crate) struct Gradients(HashMap<TensorId, Tensor>);

impl Gradients {
    pub fn take(&mut self, of: TensorId) -> Option<Tensor> {
        self.0.remove(&of)
    }

    pub(super) fn add(&mut self, of: TensorId, gradient: Tensor) -> Result<()> {
        let total = match self.take(of) {
            Some(earlier) => combine(1.0, &earlier, 1.0, &gradient)?,
            None => gradient,
        };
        self.0.insert(of, total);
        Ok(())
    }
}

type Backward<'a> = Box<dyn FnOnce(Tensor, &mut Gradients) -> Result<()> + 'a>;

/// One pass through a network. Layers record how to pass a gradient back; a loss, whose weight
/// is known, adds its gradient at once.
pub(crate) struct Tape<'a> {
    steps: Vec<(TensorId, Backward<'a>)>,
    losses: Vec<Tensor>,
    pub(super) gradients: Gradients,
    progress: &'a Progress,
}

impl<'a> Tape<'a> {
    pub fn new(progress: &'a Progress) -> Self {
        Self { steps: Vec::new(), losses: Vec::new(), gradients: Gradients::default(), progress }
    }

    pub(super) fn record(
        &mut self,
        output: Tensor,
        backward: impl FnOnce(Tensor, &mut Gradients) -> Result<()> + 'a,
    ) -> Result<Tensor> {
        self.steps.push((output.id(), Box::new(backward)));
        self.progress.check().map(|()| output)
    }

    /// `loss` is 1 x 1, and stays on its device until the pass ends.
    pub(super) fn add_loss(&mut self, loss: Tensor) -> Result<()> {
        self.losses.push(loss);
        self.progress.check()
    }

    /// The summed loss, and the gradient of every tensor that no recorded operation made.
    pub fn backward(mut self) -> Result<(f64, Gradients)> {
        while let Some((output, backward)) = self.steps.pop() {
            self.progress.check()?;
            if let Some(gradient) = self.gradients.take(output) {
                backward(gradient, &mut self.gradients)?;
            }
        }
        let losses = self.losses.iter().map(|loss| Ok(f64::from(loss.to_vec2::<f32>()?[0][0])));
        Ok((losses.sum::<Result<f64>>()?, self.gradients))
    }
}
