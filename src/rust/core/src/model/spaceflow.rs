//! SpaceFlow (Ren et al. 2022): Deep Graph Infomax with a spatial penalty.

use super::encoder::Encoder;
use super::parameters::{Layer, Parameters};
use super::{Draw, Network};
use crate::ops::{Features, Graph, PairCells, Tape};
use crate::random::{Purpose, stream, subset};
use crate::space::Layout;
use crate::{Error, Result};
use candle_core::Tensor;
use serde::Deserialize;
use std::num::NonZeroUsize;
use std::ops::Range;

/// All the pairs of about 30,000 cells.
const MAX_PAIRS: usize = 500_000_000;

#[derive(Clone, Debug, Deserialize)]
pub struct SpaceFlowSettings {
    pub n_dims: NonZeroUsize,
    pub spatial_weight: f32,
    /// Distinct pairs of cells in an epoch's penalty; all of them when absent.
    pub n_pairs: Option<NonZeroUsize>,
}

pub(super) struct SpaceFlow {
    features: Features,
    graph: Graph,
    encoder: Encoder,
    critic: Tensor,
    pub penalty: Penalty,
}

/// Draws the pairs of each epoch's spatial penalty.
pub(super) struct Penalty {
    weight: f32,
    positions: Vec<[f32; 3]>,
    /// Each sample's cells, and how many of them an epoch draws.
    quotas: Vec<(Range<usize>, usize)>,
}

/// Shares the pairs among the samples by their size.
fn quotas(
    samples: Vec<Range<usize>>,
    pairs: Option<NonZeroUsize>,
) -> Result<Vec<(Range<usize>, usize)>> {
    let cells: usize = samples.iter().map(Range::len).sum();
    let quota = |sample: Range<usize>| {
        let share = pairs
            .map_or(f64::INFINITY, |pairs| pairs.get() as f64 * sample.len() as f64 / cells as f64);
        let drawn = (0.5 + (0.25 + 2.0 * share).sqrt()).ceil() as usize;
        (sample.clone(), drawn.min(sample.len()))
    };
    let quotas: Vec<_> = samples.into_iter().map(quota).collect();
    if quotas.iter().map(|(_, drawn)| drawn * (drawn - 1) / 2).sum::<usize>() > MAX_PAIRS {
        return Err(Error::input(
            "The penalty is limited to 500 million pairs of cells in an epoch.",
            "Lower `n.pairs`, or leave it at its default.",
        ));
    }
    Ok(quotas)
}

impl SpaceFlow {
    pub fn new(
        features: Features,
        graph: Graph,
        layout: &Layout,
        settings: &SpaceFlowSettings,
        parameters: &mut Parameters,
    ) -> Result<Self> {
        let (width, mut steps) = (settings.n_dims.get(), Vec::new());
        for (name, inputs) in [("layer1", features.columns), ("layer2", width)] {
            let Layer { weight, bias } = parameters.convolution(name, (inputs, width), 1)?;
            let slopes = parameters.slopes(&format!("{name}.slope"), width)?;
            let parts = [("weight", weight), ("bias", bias), ("slope", slopes)];
            steps.extend(parts.map(|(part, tensor)| (format!("{name}.{part}"), tensor)));
        }
        Ok(Self {
            encoder: Encoder(steps),
            critic: parameters.linear("critic", (width, width), width)?,
            penalty: Penalty::new(layout, settings)?,
            features,
            graph,
        })
    }
}

impl Penalty {
    pub fn new(layout: &Layout, settings: &SpaceFlowSettings) -> Result<Self> {
        Ok(Self {
            weight: settings.spatial_weight,
            positions: layout.unit_positions(),
            quotas: quotas(layout.samples(), settings.n_pairs)?,
        })
    }

    pub fn groups(&self, key: u32) -> Vec<Vec<usize>> {
        let mut rng = stream(key as i32, Purpose::Epochs, 1);
        let draw = |(sample, drawn): &(Range<usize>, usize)| {
            subset(sample.len(), *drawn, &mut rng)
                .into_iter()
                .map(|cell| sample.start + cell)
                .collect()
        };
        self.quotas.iter().map(draw).collect()
    }

    pub fn add(&self, tape: &mut Tape, paired: &Tensor, key: u32) -> Result<()> {
        if self.weight > 0.0 {
            let pairs = PairCells::new(&self.groups(key), &self.positions);
            tape.spatial_penalty(paired, &pairs, self.weight)?;
        }
        Ok(())
    }
}

impl Network for SpaceFlow {
    fn add_loss<'a>(&'a self, tape: &mut Tape<'a>, draw: &Draw) -> Result<()> {
        let paired = self.encoder.run(tape, (&self.features, &self.graph), Some(&draw.shuffle))?;
        tape.contrast(&paired, &self.critic, 1.0, false)?;
        self.penalty.add(tape, &paired, draw.key)
    }

    fn encoder(&self, _: &mut Tape) -> Result<Encoder> {
        Ok(Encoder(self.encoder.0.clone()))
    }
}
