//! Domains: clusters of an embedding.

pub(crate) mod borders;
mod consensus;
mod leiden;
mod merging;
mod mixture;
mod resolution;
pub(crate) mod states;

pub(crate) use consensus::Tissue;

use crate::distance::Panels;
use crate::kmeans::{assign, lloyd};
use crate::neighbours::Neighbours;
use crate::order::{group_sizes, inverse, label_count, largest};
use crate::pca::column_means;
use crate::random::{Purpose, stream, subset};
use crate::{Progress, Result};
use leiden::Network;
use mixture::{Fitting, Mixture};
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;
use serde::Deserialize;
use std::num::NonZeroUsize;

/// k-means and mixtures are fitted to at most this many cells, and then label all.
const FITTED_CELLS: usize = 20_000;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Consensus,
    Leiden,
    Kmeans,
    Mixture,
}

#[derive(Clone, Debug, Deserialize)]
pub struct DomainSettings {
    /// At most the number of cells. Without it, the consensus chooses one, and otherwise Leiden runs
    /// at `resolution`.
    pub n_domains: Option<NonZeroUsize>,
    pub resolution: f64,
    pub cluster_method: Method,
    pub n_starts: NonZeroUsize,
    pub domain_neighbors: NonZeroUsize,
}

pub struct Domains {
    /// Numbered from zero, largest domain first.
    pub labels: Vec<usize>,
    /// From 0 to 1.
    pub confidence: Vec<f64>,
    /// Leiden's, where it ran.
    pub resolution: Option<f64>,
    /// For 1, 2, ... domains, where their number was chosen.
    pub evidence: Option<Vec<f64>>,
}

/// The mixtures are fitted to about `budget` cells.
pub(crate) fn by_consensus(
    points: ArrayView2<f32>,
    tissue: &Tissue,
    (settings, budget): (&DomainSettings, usize),
    seed: i32,
    progress: &Progress,
) -> Result<Domains> {
    let wanted = settings.n_domains.map(NonZeroUsize::get);
    let budget = budget.max(20 * wanted.unwrap_or(0));
    consensus::find(points, tissue, (wanted, settings.n_starts.get(), budget), seed, progress)
}

/// From the embedding alone. The confidence is the share of a cell's neighbours in its domain.
pub(crate) fn find(
    points: ArrayView2<f32>,
    neighbours: &Neighbours,
    settings: &DomainSettings,
    seed: i32,
    progress: &Progress,
) -> Result<Domains> {
    let k = settings.domain_neighbors.get();
    let (mut labels, resolution) =
        match (settings.n_domains.map(NonZeroUsize::get), settings.cluster_method) {
            (Some(wanted), Method::Kmeans | Method::Mixture) => {
                (best_of_starts(points, wanted, settings, seed, progress)?, None)
            }
            (wanted, _) => {
                let network = Network::new(neighbours.connectivities(k, progress)?);
                let trial = match wanted {
                    Some(wanted) => resolution::search(&network, points, wanted, seed, progress)?,
                    None => resolution::at(&network, settings.resolution, seed, progress)?,
                };
                (trial.labels, Some(trial.resolution))
            }
        };
    number_by_size(&mut labels);
    let confidence = (0..labels.len()).into_par_iter().map(|cell| {
        let near = neighbours.of(cell, k);
        let agreeing = near.iter().filter(|other| labels[other.index()] == labels[cell]).count();
        (agreeing + 1) as f64 / (near.len() + 1) as f64
    });
    Ok(Domains { confidence: confidence.collect(), labels, resolution, evidence: None })
}

/// The k-means with the least inertia, or the likeliest mixture grown from a k-means.
fn best_of_starts(
    points: ArrayView2<f32>,
    k: usize,
    settings: &DomainSettings,
    seed: i32,
    progress: &Progress,
) -> Result<Vec<usize>> {
    let rows =
        subset(points.nrows(), FITTED_CELLS.max(20 * k), &mut stream(seed, Purpose::Clustering, 0));
    let sample = points.select(Axis(0), &rows);
    let panels = Panels::new(sample.view());
    let starts = (1..settings.n_starts.get() + 1).into_par_iter().map(|start| {
        lloyd(
            (sample.view(), &panels),
            k,
            300,
            &mut stream(seed, Purpose::Clustering, start),
            progress,
        )
    });
    if let Method::Mixture = settings.cluster_method {
        let centre = column_means(sample.view());
        let columns = (&sample - &centre).t().as_standard_layout().into_owned();
        let fitting = Fitting { ridge: 0.0, tolerance: 1e-4 };
        let mixture =
            highest(starts.map(|start| {
                Mixture::fit(columns.view(), (&start?.1.labels, k), fitting, progress)
            }))?;
        let label_block = |block: ArrayView2<f32>| {
            let memberships = mixture.memberships((&block - &centre).t()).0;
            memberships
                .columns()
                .into_iter()
                .map(|cell| largest(&cell.to_vec()))
                .collect::<Vec<_>>()
        };
        return Ok(points.axis_chunks_iter(Axis(0), 4096).flat_map(label_block).collect());
    }
    let centres =
        highest(starts.map(|start| start.map(|(centres, found)| (centres, -found.inertia()))))?;
    Ok(assign(&Panels::new(points), centres.view(), progress)?.labels)
}

fn highest<T: Send>(scored: impl ParallelIterator<Item = Result<(T, f64)>>) -> Result<T> {
    let scored: Vec<(T, f64)> = scored.collect::<Result<_>>()?;
    Ok(scored.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a start").0)
}

/// Numbers labels from zero in order of appearance, and counts them.
fn renumber(labels: &mut [usize]) -> usize {
    let mut numbers = vec![usize::MAX; label_count(labels)];
    let mut count = 0;
    for label in labels {
        if numbers[*label] == usize::MAX {
            numbers[*label] = count;
            count += 1;
        }
        *label = numbers[*label];
    }
    count
}

pub(crate) fn number_by_size(labels: &mut [usize]) {
    renumber(labels);
    let sizes = group_sizes(labels);
    let mut largest_first: Vec<usize> = (0..sizes.len()).collect();
    largest_first.sort_by_key(|&label| std::cmp::Reverse(sizes[label]));
    let ranks = inverse(&largest_first);
    labels.iter_mut().for_each(|label| *label = ranks[*label]);
}

#[cfg(test)]
mod tests;
