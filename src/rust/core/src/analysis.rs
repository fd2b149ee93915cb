//! The steps after training. They share one neighbour search, and run side by side.

use crate::domains::{self, DomainSettings, Domains};
use crate::neighbours::Neighbours;
use crate::pca::principal_components;
use crate::trajectory::{self, Trajectory};
use crate::{Progress, Result};
use ndarray::Array2;
use serde::Deserialize;
use std::num::NonZeroUsize;

/// A step whose settings are absent is skipped. Neighbour counts are at least 2.
#[derive(Clone, Debug, Deserialize)]
pub struct AnalysisSettings {
    /// Work on this many principal components of the embedding.
    pub n_pcs: Option<NonZeroUsize>,
    pub domains: Option<DomainSettings>,
    pub psm_neighbors: Option<NonZeroUsize>,
    pub seed: i32,
}

/// `embedding` is row-major. `roots` lists the cells that may be the root.
pub fn analyse(
    embedding: Array2<f32>,
    roots: &[usize],
    settings: &AnalysisSettings,
    progress: &Progress,
) -> Result<(Option<Domains>, Option<Trajectory>)> {
    progress.begin("Finding neighbours")?;
    let points = match settings.n_pcs {
        Some(count) => principal_components(embedding, count.get())?.scores,
        None => embedding,
    };
    let (points, seed) = (points.view(), settings.seed);
    let k = settings.psm_neighbors.max(settings.domains.as_ref().map(|step| step.domain_neighbors));
    let neighbours = Neighbours::find(points, k.map_or(2, NonZeroUsize::get), seed, progress)?;
    progress.begin(if settings.domains.is_some() {
        "Finding domains"
    } else {
        "Ordering cells"
    })?;
    let (domains, trajectory) = rayon::join(
        || {
            settings
                .domains
                .as_ref()
                .map(|step| domains::find(points, &neighbours, step, seed, progress))
        },
        || {
            settings
                .psm_neighbors
                .map(|k| trajectory::find(points, &neighbours, k, roots, seed, progress))
        },
    );
    Ok((domains.transpose()?, trajectory.transpose()?))
}
