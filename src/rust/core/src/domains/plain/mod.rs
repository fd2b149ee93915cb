//! Leiden, k-means and one mixture: the clusterings that read the embedding and nothing else.

use super::leiden::WeightedGraph;
use super::mixture::{Fitting, Mixture};
use super::{Clustering, DomainSettings, MIN_CELLS_PER_DOMAIN, Method, number_by_size, resolution};
use crate::math::distance::Panels;
use crate::math::kmeans::{Points, assign};
use crate::math::neighbours::Neighbours;
use crate::math::order::largest;
use crate::math::pca::column_means;
use crate::math::random::{Purpose, stream, subset};
use crate::{Progress, Result};
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

/// k-means and mixtures are fitted to at most this many cells, and then label all. More cells would
/// hardly move their means.
const FITTED_CELLS: usize = 20_000;
/// scikit-learn's limit.
const MAX_KMEANS_ROUNDS: usize = 300;

/// The confidence is the share of a cell's neighbours in the embedding that are in its domain.
pub(crate) fn from_embedding(
    points: ArrayView2<f32>,
    neighbours: &Neighbours,
    settings: &DomainSettings,
    seed: i32,
    progress: &Progress,
) -> Result<Clustering> {
    let k = settings.domain_neighbors.get();
    let (mut labels, resolution) = match (settings.wanted(), settings.cluster_method) {
        (Some(wanted), Method::Kmeans | Method::Mixture) => {
            (best_of_starts(points, wanted, settings, seed, progress)?, None)
        }
        (wanted, _) => {
            let graph = WeightedGraph::new(neighbours.connectivities(k, progress)?);
            let trial = match wanted {
                Some(wanted) => resolution::search(&graph, points, wanted, seed, progress)?,
                None => resolution::at(&graph, settings.resolution, seed, progress)?,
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
    Ok(Clustering { confidence: confidence.collect(), labels, resolution, ..Clustering::default() })
}

/// The k-means with the least inertia, or the likeliest mixture grown from a k-means.
fn best_of_starts(
    points: ArrayView2<f32>,
    k: usize,
    settings: &DomainSettings,
    seed: i32,
    progress: &Progress,
) -> Result<Vec<usize>> {
    let budget = FITTED_CELLS.max(MIN_CELLS_PER_DOMAIN * k);
    let rows = subset(points.nrows(), budget, &mut stream(seed, Purpose::Clustering, 0));
    let subsample = points.select(Axis(0), &rows);
    let fitted = Points::new(subsample.view());
    let starts = (1..settings.n_starts.get() + 1).into_par_iter().map(|start| {
        fitted.kmeans(k, MAX_KMEANS_ROUNDS, &mut stream(seed, Purpose::Clustering, start), progress)
    });
    if let Method::Mixture = settings.cluster_method {
        let centre = column_means(subsample.view());
        let columns = (&subsample - &centre).t().as_standard_layout().into_owned();
        let fitting = Fitting { ridge: 0.0, tolerance: 1e-4 };
        let mixture = highest(starts.map(|start| {
            Mixture::fit(columns.view(), &start?.assignment.labels, k, fitting, progress)
        }))?;
        let label_block = |block: ArrayView2<f32>| {
            let memberships = mixture.e_step((&block - &centre).t()).0;
            let cells = memberships.columns().into_iter();
            cells.map(|cell| largest(&cell.to_vec())).collect::<Vec<_>>()
        };
        return Ok(points.axis_chunks_iter(Axis(0), 4096).flat_map(label_block).collect());
    }
    let scored =
        starts.map(|start| start.map(|found| (found.centres, -found.assignment.inertia())));
    Ok(assign(&Panels::new(points), highest(scored)?.view(), progress)?.labels)
}

fn highest<T: Send>(scored: impl ParallelIterator<Item = Result<(T, f64)>>) -> Result<T> {
    let scored: Vec<(T, f64)> = scored.collect::<Result<_>>()?;
    Ok(scored.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a start").0)
}

#[cfg(test)]
mod tests;
