//! The training loop of every network.

use super::Encoder;
use super::nn::{Adam, Shuffle, Tape};
use super::parameters::Parameters;
use crate::math::order::groups;
use crate::math::random::{Generator, Purpose, stream};
use crate::space::LearningSet;
use crate::{Error, Progress, Result};
use candle_core::{Device, Tensor};
use ndarray::Array2;
use rand::Rng;
use rand::seq::SliceRandom;
use serde::Deserialize;
use std::num::NonZeroUsize;
use std::time::Instant;

/// What differs from epoch to epoch.
pub(super) struct Draw {
    pub epoch: usize,
    pub shuffle: Shuffle,
    /// Seeds the epoch's other random numbers.
    pub key: u32,
}

/// A network in training is a loss over the shared operations.
pub(super) trait Network {
    fn add_loss<'a>(&'a self, tape: &mut Tape<'a>, draw: &Draw) -> Result<()>;
    /// A copy of the layers that give the embedding.
    fn encoder(&self, tape: &mut Tape) -> Result<Encoder>;
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    pub epochs: NonZeroUsize,
    pub learning_rate: f64,
    /// Epochs over which the learning rate rises from zero.
    #[serde(default)]
    pub warmup: usize,
    /// Whether it then falls to zero at the last epoch.
    #[serde(default)]
    pub decay: bool,
    pub min_epochs: usize,
    /// Stop once this many epochs have brought no new lowest loss, and return the weights that
    /// had it. Without it, all epochs run and the last weights are returned.
    pub patience: Option<NonZeroUsize>,
}

impl Schedule {
    fn rate(&self, epoch: usize) -> f64 {
        let (epochs, warmup) = (self.epochs.get(), self.warmup);
        let share = match (epoch < warmup, self.decay) {
            (true, _) => (epoch + 1) as f64 / warmup as f64,
            (false, true) => (epochs - epoch) as f64 / (epochs - warmup) as f64,
            (false, false) => 1.0,
        };
        share * self.learning_rate
    }
}

pub struct History {
    /// The loss of each epoch, before its step.
    pub losses: Vec<f64>,
    /// The index of the epoch whose weights were kept.
    pub kept: usize,
    pub seconds: f64,
}

/// The limit keeps squared distances between cells from overflowing too.
pub(super) fn check_finite(embedding: &Array2<f32>) -> Result<()> {
    if embedding.iter().all(|value| value.abs() < 1e15) { Ok(()) } else { Err(diverged()) }
}

fn diverged() -> Error {
    Error::input(
        "Training diverged: the loss or the embedding is no longer finite.",
        "Lower `learning.rate`, and check `values`.",
    )
}

/// Shuffles cells within their batch, so that telling batches apart earns the network nothing.
struct Shuffler {
    batches: Vec<Vec<usize>>,
    cells: usize,
}

impl Shuffler {
    fn new(batch_of: &[usize]) -> Self {
        Self { batches: groups(batch_of), cells: batch_of.len() }
    }

    fn permutation(&self, rng: &mut Generator) -> Vec<u32> {
        let mut permutation = vec![0; self.cells];
        for cells in &self.batches {
            let mut donors = cells.clone();
            donors.shuffle(rng);
            cells.iter().zip(donors).for_each(|(&cell, donor)| permutation[cell] = donor as u32);
        }
        permutation
    }
}

/// What every network is trained with.
#[derive(Clone, Copy)]
pub(crate) struct Trainer<'a> {
    pub cells: &'a LearningSet,
    pub schedule: &'a Schedule,
    pub seed: i32,
    pub device: &'a Device,
    pub progress: &'a Progress,
}

impl Trainer<'_> {
    pub(super) fn parameters(&self) -> Parameters {
        Parameters::new(self.seed, self.device)
    }

    /// Runs Adam on the `parameters`, of which the network was built.
    pub(super) fn train(
        &self,
        network: &dyn Network,
        parameters: &Parameters,
    ) -> Result<(Encoder, History)> {
        let Self { cells, schedule, seed, device, progress } = *self;
        let variables = parameters.variables.all_vars();
        let mut adam = Adam::new(&variables)?;
        let (shuffler, mut rng) = (Shuffler::new(&cells.batches), stream(seed, Purpose::Epochs, 0));
        let (mut losses, mut kept, mut best) = (Vec::<f64>::new(), 0, Vec::<Tensor>::new());
        let start = Instant::now();
        for epoch in 0..schedule.epochs.get() {
            progress.report("Training", epoch, schedule.epochs.get())?;
            let shuffle = Shuffle::new(&shuffler.permutation(&mut rng), device)?;
            let mut tape = Tape::new(progress);
            network.add_loss(&mut tape, &Draw { epoch, shuffle, key: rng.random() })?;
            let (loss, gradients) = tape.backward()?;
            if !loss.is_finite() {
                return Err(diverged());
            }
            losses.push(loss);
            match schedule.patience {
                None => kept = epoch,
                Some(_) if loss <= losses[kept] => {
                    kept = epoch;
                    best = variables
                        .iter()
                        .map(|variable| variable.detach().copy())
                        .collect::<candle_core::Result<_>>()?;
                }
                Some(patience)
                    if epoch >= schedule.min_epochs && epoch - kept >= patience.get() =>
                {
                    break;
                }
                Some(_) => {}
            }
            adam.step(gradients, schedule.rate(epoch))?;
        }
        variables.iter().zip(&best).try_for_each(|(variable, weights)| variable.set(weights))?;
        device.synchronize()?;
        let history = History { losses, kept, seconds: start.elapsed().as_secs_f64() };
        Ok((network.encoder(&mut Tape::new(progress))?, history))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::settings;

    #[test]
    fn the_learning_rate_rises_and_falls_only_when_asked() {
        let rates = |warmup: usize, decay: bool| {
            let schedule: Schedule = settings!("epochs": 6, "learning_rate": 4.0, "min_epochs": 0, "warmup": warmup, "decay": decay);
            (0..6).map(|epoch| schedule.rate(epoch)).collect::<Vec<_>>()
        };
        assert_eq!(rates(0, false), [4.0; 6]);
        assert_eq!(rates(2, true), [2.0, 4.0, 4.0, 3.0, 2.0, 1.0]);
    }

    #[test]
    fn the_shuffle_is_a_permutation_within_batches() {
        let batches: Vec<usize> = (0..200).map(|cell| cell % 3).collect();
        let mut permutation =
            Shuffler::new(&batches).permutation(&mut stream(1, Purpose::Epochs, 0));
        assert!(
            permutation
                .iter()
                .zip(&batches)
                .all(|(&donor, &batch)| batches[donor as usize] == batch)
        );
        assert!(!permutation.is_sorted());
        permutation.sort_unstable();
        assert!(permutation.into_iter().eq(0..200));
    }
}
