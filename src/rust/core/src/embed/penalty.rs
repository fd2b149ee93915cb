//! SpaceFlow's spatial penalty: which pairs of cells each epoch compares.

use super::nn::{PairCells, Tape};
use crate::math::random::{Purpose, stream, subset};
use crate::space::Layout;
use crate::{Error, Result};
use candle_core::Tensor;
use std::num::NonZeroUsize;
use std::ops::Range;

/// All the pairs of about 30,000 cells.
const MAX_PAIRS: usize = 500_000_000;

pub(super) struct Penalty {
    weight: f32,
    positions: Vec<[f32; 3]>,
    quotas: Vec<Quota>,
}

/// An epoch draws some of a sample's cells, and takes every pair among them.
struct Quota {
    cells: Range<usize>,
    drawn: usize,
}

impl Penalty {
    /// The `pairs` of an epoch, or else all pairs, are shared among the samples by their size.
    pub fn new(layout: &Layout, weight: f32, pairs: Option<NonZeroUsize>) -> Result<Self> {
        let pairs = pairs.map_or(f64::INFINITY, |pairs| pairs.get() as f64);
        let quota = |cells: Range<usize>| {
            let share = pairs * cells.len() as f64 / layout.order.len() as f64;
            // Solves drawn (drawn - 1) / 2 = share.
            let drawn = (0.5 + (0.25 + 2.0 * share).sqrt()).ceil() as usize;
            Quota { drawn: drawn.min(cells.len()), cells }
        };
        let quotas: Vec<Quota> = layout.sample_ranges().into_iter().map(quota).collect();
        let total: usize = quotas.iter().map(|quota| quota.drawn * (quota.drawn - 1) / 2).sum();
        if total > MAX_PAIRS {
            return Err(Error::input(
                "The penalty is limited to 500 million pairs of cells in an epoch.",
                "Lower `n.pairs`, or leave it at its default.",
            ));
        }
        Ok(Self { weight, positions: layout.unit_positions(), quotas })
    }

    /// The cells that the epoch with this `key` draws from each sample.
    pub fn draw(&self, key: u32) -> Vec<Vec<usize>> {
        let mut rng = stream(key as i32, Purpose::Epochs, 1);
        let draw = |quota: &Quota| {
            let drawn = subset(quota.cells.len(), quota.drawn, &mut rng);
            drawn.into_iter().map(|cell| quota.cells.start + cell).collect()
        };
        self.quotas.iter().map(draw).collect()
    }

    pub fn add_loss(&self, tape: &mut Tape, paired: &Tensor, key: u32) -> Result<()> {
        if self.weight > 0.0 {
            let pairs = PairCells::new(&self.draw(key), &self.positions);
            tape.spatial_penalty(paired, &pairs, self.weight)?;
        }
        Ok(())
    }
}
