//! The embedder of both published networks: graph convolutions, whose output is the embedding.

use super::Encoder;
use super::nn::{Graph, Inputs};
use crate::features::Values;
use crate::math::dense::select;
use crate::space::Tiles;
use crate::{Progress, Result};
use candle_core::Device;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Convolution {
    pub encoder: Encoder,
    /// What a neighbour and the cell itself weigh in the graph, before it is normalised.
    pub edge_weight: f32,
    pub own_weight: f32,
}

impl Convolution {
    pub(super) fn embed_core(
        &self,
        values: &Values,
        tiles: &Tiles,
        device: &Device,
        progress: &Progress,
    ) -> Result<Array2<f32>> {
        let graph = Graph::new(&tiles.adjacency, self.edge_weight, self.own_weight, device)?;
        let inputs = inputs_of(values, &tiles.cells, device, progress)?;
        Ok(select(self.encoder.encode(&inputs, &graph, device, progress)?.view(), &tiles.core))
    }
}

pub(super) fn inputs_of(
    values: &Values,
    cells: &[usize],
    device: &Device,
    progress: &Progress,
) -> Result<Inputs> {
    match values {
        Values::Genes(genes) => Inputs::sparse(genes.select(cells), device, progress),
        Values::Components(scores) => Inputs::dense(select(scores.view(), cells), device),
    }
}
