//! A model as bytes, and the migration of what versions up to 0.3.0 stored.
//!
//! Their fits and their models hold the same two parts, [`OldPreparation`] and [`OldEmbedder`], so
//! one [`upgrade`] serves both. The format's number is kept by the R package.

use crate::domains::{Annotation, Labeller};
use crate::embed::{Convolution, Denoiser, Embedder, Encoder, Layer};
use crate::features::{Features, Normaliser};
use crate::integrate::{Integration, Rule};
use crate::math::pca::Projection;
use crate::pipeline::{Model, Stages};
use crate::space::GraphSettings;
use crate::{Error, Result};
use ndarray::{Array2, Axis};
use serde::Deserialize;
use serde::de::DeserializeOwned;

impl Model {
    /// In postcard, with a CRC-32 at the end.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = postcard::to_allocvec(self).map_err(Error::internal)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }

    pub fn from_format_1(bytes: &[u8]) -> Result<Self> {
        let OldModel { preparation, embedder, projection, discriminants, examples, known } =
            decode(bytes)?;
        let redraws_borders = preparation.redraws_borders;
        Ok(Self {
            stages: upgrade(preparation, &embedder)?,
            labeller: Labeller { projection, discriminants, examples, known, redraws_borders },
        })
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (body, checksum) = bytes.split_last_chunk().ok_or_else(Error::damaged_model)?;
    if crc32fast::hash(body).to_le_bytes() != *checksum {
        return Err(Error::damaged_model());
    }
    postcard::from_bytes(body).map_err(|_| Error::damaged_model())
}

// postcard reads fields by their order, which must therefore stay as it is in the old types.

#[derive(Deserialize)]
struct OldModel {
    preparation: OldPreparation,
    embedder: OldEmbedder,
    projection: Projection,
    discriminants: Array2<f32>,
    examples: Array2<f32>,
    known: Annotation,
}

#[derive(Deserialize)]
pub struct OldPreparation {
    total: f64,
    deviations: Vec<f64>,
    cap: Option<f64>,
    /// Empty in a fit of format 1.
    mean_counts: Vec<f64>,
    graph: GraphSettings,
    redraws_borders: bool,
    seed: i32,
}

#[derive(Deserialize)]
pub struct OldEmbedder {
    /// Every matrix of the fit, by name.
    weights: Vec<(String, Array2<f32>)>,
    mixing: OldMixing,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OldMixing {
    Convolution { edge: f32, own: f32 },
    Denoising { steps: f32, share: f32 },
}

impl OldEmbedder {
    fn matrix(&self, name: &str) -> Option<Array2<f32>> {
        self.weights.iter().find(|(own, _)| own == name).map(|(_, values)| values.clone())
    }

    fn projection(&self, name: &str) -> Option<Projection> {
        let centre = self.matrix(&format!("{name}.centre"))?.row(0).to_owned();
        Some(Projection { centre, axes: self.matrix(&format!("{name}.axes"))? })
    }

    /// stDGCC's one layer has no prefix, and SpaceFlow's two have theirs.
    fn encoder(&self) -> Encoder {
        let layer = |prefix: &str| {
            let part = |name: &str| self.matrix(&format!("{prefix}{name}"));
            let biases = part("bias").or_else(|| part("biases")).unwrap_or_default();
            let biases = biases.axis_chunks_iter(Axis(0), 1).map(|row| row.to_owned()).collect();
            Some(Layer { weight: part("weight")?, biases, slopes: part("slope") })
        };
        Encoder { layers: ["", "layer1.", "layer2."].into_iter().filter_map(layer).collect() }
    }

    fn upgrade(&self) -> Option<Embedder> {
        let encoder = self.encoder();
        Some(match self.mixing {
            OldMixing::Convolution { edge, own } => {
                Embedder::Convolution(Convolution { encoder, edge_weight: edge, own_weight: own })
            }
            OldMixing::Denoising { steps, share } => Embedder::Denoiser(Box::new(Denoiser {
                input_scale: self.matrix("input.unit")?[[0, 0]],
                encoder,
                decoder: self.matrix("decoder")?,
                network_share: share,
                smoothing: steps,
                output: self.projection("output")?,
            })),
        })
    }
}

pub fn upgrade(preparation: OldPreparation, embedder: &OldEmbedder) -> Result<Stages> {
    let OldPreparation { total, deviations, cap, mean_counts, graph, seed, .. } = preparation;
    let features = Features {
        normaliser: Normaliser { total, deviations: deviations.into(), cap, count_model: None },
        mean_counts: (!mean_counts.is_empty()).then(|| mean_counts.into()),
        projection: embedder.projection("input"),
        centre: None,
    };
    // The shifts of the fitted batches were not kept. A prediction finds its own.
    let integration = embedder.matrix("input.anchors").map(|anchors| Integration {
        anchors,
        rule: Rule::Majority,
        programmes: None,
        conditions: None,
        corrections: Vec::new(),
    });
    let embedder = embedder.upgrade().ok_or_else(Error::damaged_model)?;
    Ok(Stages {
        graph,
        features,
        integration,
        familiarity: None,
        embedder,
        pool_bins: false,
        spatial_states: false,
        seed,
    })
}
