//! Adam, as one pass over each parameter.

use super::Gradients;
use super::gpu::{self, launch};
use super::host::{host, mutate};
use crate::Result;
use crate::math::parallel::vectorised;
use candle_core::{Tensor, Var};
use candle_nn::ParamsAdamW;
use rayon::prelude::*;

const CHUNK: usize = 16_384;

pub(crate) struct Adam {
    /// Each parameter with the running means of its gradient and of that gradient's square.
    states: Vec<(Var, Tensor, Tensor)>,
    steps: i32,
}

impl Adam {
    pub fn new(parameters: &[Var]) -> Result<Self> {
        let state = |parameter: &Var| {
            Ok((parameter.clone(), parameter.zeros_like()?, parameter.zeros_like()?))
        };
        Ok(Self { states: parameters.iter().map(state).collect::<Result<_>>()?, steps: 0 })
    }

    /// Updates, in place, the parameters that have a gradient.
    pub fn step(&mut self, mut gradients: Gradients, learning_rate: f64) -> Result<()> {
        let ParamsAdamW { beta1, beta2, eps, .. } = ParamsAdamW::default();
        self.steps += 1;
        let correction = (1.0 - beta2.powi(self.steps)).sqrt();
        let rate = learning_rate * correction / (1.0 - beta1.powi(self.steps));
        let constants =
            [1.0 - beta1, 1.0 - beta2, rate, eps * correction].map(|value| value as f32);
        for (parameter, means, squares) in &self.states {
            if let Some(gradient) = gradients.take(parameter.id()) {
                update(parameter, &gradient, means, squares, constants)?;
            }
        }
        Ok(())
    }
}

fn update(
    parameter: &Tensor,
    gradient: &Tensor,
    means: &Tensor,
    squares: &Tensor,
    constants: [f32; 4],
) -> Result<()> {
    let [mean_share, square_share, rate, epsilon] = constants;
    if gpu::drives(parameter.device()) {
        let len = parameter.elem_count();
        return launch!(adam[len](
            gradient,
            mean_share,
            square_share,
            rate,
            epsilon,
            means,
            squares,
            parameter
        ));
    }
    let gradient = host(gradient);
    let gradient = gradient.slice::<f32>()?;
    let step = |values: &mut [f32], means: &mut [f32], squares: &mut [f32]| {
        let states = (
            values.par_chunks_mut(CHUNK),
            means.par_chunks_mut(CHUNK),
            squares.par_chunks_mut(CHUNK),
        );
        states.into_par_iter().zip(gradient.par_chunks(CHUNK)).for_each(
            |((values, means, squares), gradient)| {
                vectorised(
                    #[inline(always)]
                    || {
                        for (((value, mean), square), gradient) in
                            values.iter_mut().zip(means).zip(squares).zip(gradient)
                        {
                            *mean += mean_share * (gradient - *mean);
                            *square += square_share * (gradient * gradient - *square);
                            *value -= rate * *mean / (square.sqrt() + epsilon);
                        }
                    },
                );
            },
        );
        Ok(())
    };
    mutate(parameter, |values| {
        mutate(means, |means| mutate(squares, |squares| step(values, means, squares)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embed::nn::{to_array, to_tensor};
    use crate::testing::{assert_close, uniform};
    use candle_core::Device;
    use candle_nn::{AdamW, Optimizer};

    #[test]
    fn steps_match_candles_optimiser() {
        let start =
            || Var::from_tensor(&to_tensor(uniform((150, 130), 1), &Device::Cpu).unwrap()).unwrap();
        let (ours, theirs) = (start(), start());
        let mut adam = Adam::new(std::slice::from_ref(&ours)).unwrap();
        let settings = ParamsAdamW { lr: 0.01, weight_decay: 0.0, ..Default::default() };
        let mut reference = AdamW::new(vec![theirs.clone()], settings).unwrap();
        for step in 0..5 {
            let gradient = to_tensor(uniform((150, 130), 10 + step), &Device::Cpu).unwrap();
            reference.backward_step(&theirs.mul(&gradient).unwrap().sum_all().unwrap()).unwrap();
            let mut gradients = Gradients::default();
            gradients.add(ours.id(), gradient).unwrap();
            adam.step(gradients, 0.01).unwrap();
        }
        assert_close(&to_array(&ours).unwrap(), &to_array(&theirs).unwrap(), 1e-6, "weights");
    }
}
