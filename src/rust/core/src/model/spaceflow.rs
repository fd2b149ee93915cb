//! SpaceFlow (Ren et al. 2022): Deep Graph Infomax with a spatial penalty.

use super::parameters::{Layer, Parameters};
use super::{Draw, Network};
use crate::ops::{Features, Graph, PairCells, Shuffle, Tape};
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
    layers: [(Layer, Tensor); 2],
    critic: Tensor,
    spatial_weight: f32,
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
        let width = settings.n_dims.get();
        let mut layer = |name: &str, inputs: usize| -> Result<_> {
            let convolution = parameters.convolution(name, (inputs, width), 1)?;
            Ok((convolution, parameters.slopes(&format!("{name}.slope"), width)?))
        };
        Ok(Self {
            layers: [layer("layer1", features.columns)?, layer("layer2", width)?],
            critic: parameters.linear("critic", (width, width), width)?,
            spatial_weight: settings.spatial_weight,
            positions: layout.unit_positions(),
            quotas: quotas(layout.samples(), settings.n_pairs)?,
            features,
            graph,
        })
    }

    fn encode<'a>(&'a self, tape: &mut Tape<'a>, shuffle: Option<&Shuffle>) -> Result<Tensor> {
        let [(first, first_slopes), (second, second_slopes)] = &self.layers;
        // Shuffling rows commutes with the weights, so the costly product is formed once.
        let mut x = tape.project(&self.features, &first.weight)?;
        if let Some(shuffle) = shuffle {
            x = tape.pair(&x, shuffle)?;
        }
        x = tape.propagate(&self.graph, &x, &first.bias)?;
        x = tape.prelu(&x, first_slopes)?;
        x = tape.matmul(&x, &second.weight)?;
        x = tape.propagate(&self.graph, &x, &second.bias)?;
        tape.prelu(&x, second_slopes)
    }

    pub fn penalty_groups(&self, key: u32) -> Vec<Vec<usize>> {
        let mut rng = stream(key as i32, Purpose::Epochs, 1);
        let draw = |(sample, drawn): &(Range<usize>, usize)| {
            subset(sample.len(), *drawn, &mut rng)
                .into_iter()
                .map(|cell| sample.start + cell)
                .collect()
        };
        self.quotas.iter().map(draw).collect()
    }
}

impl Network for SpaceFlow {
    fn add_loss<'a>(&'a self, tape: &mut Tape<'a>, draw: &Draw) -> Result<()> {
        let paired = self.encode(tape, Some(&draw.shuffle))?;
        tape.contrast(&paired, &self.critic, 1.0, false)?;
        if self.spatial_weight > 0.0 {
            let pairs = PairCells::new(&self.penalty_groups(draw.key), &self.positions);
            tape.spatial_penalty(&paired, &pairs, self.spatial_weight)?;
        }
        Ok(())
    }

    fn embed<'a>(&'a self, tape: &mut Tape<'a>) -> Result<Tensor> {
        self.encode(tape, None)
    }

    fn encoder_weights(&self, _: &mut Tape) -> Result<Vec<(String, Tensor)>> {
        let named = self.layers.iter().zip(1..).flat_map(|((layer, slopes), depth)| {
            let parts = [("weight", &layer.weight), ("bias", &layer.bias), ("slope", slopes)];
            parts.map(|(part, tensor)| (format!("layer{depth}.{part}"), tensor.clone()))
        });
        Ok(named.collect())
    }
}
