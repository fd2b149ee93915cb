//! The steps after training: the domains and the pSM, side by side.

use crate::dense::select;
use crate::domains::{self, DomainSettings, Domains, Method, Tissue, states};
use crate::landmarks::Nearest;
use crate::neighbours::{Effort, Index, Neighbours};
use crate::order::{inverse, pick};
use crate::pca;
use crate::random::{Purpose, stream, subset};
use crate::space::{GraphSettings, Layout};
use crate::trajectory::{self, Trajectory, TrajectorySettings};
use crate::{Error, Progress, Result};
use ndarray::{Array2, ArrayView2};
use serde::Deserialize;
use std::num::NonZeroUsize;

/// A step whose settings are absent is skipped. Neighbour counts are at least 2.
#[derive(Clone, Debug, Deserialize)]
pub struct AnalysisSettings {
    /// Work on this many principal components of the embedding.
    pub n_pcs: Option<NonZeroUsize>,
    /// Work on this many cells, and carry the results over to the others.
    pub sample_size: Option<NonZeroUsize>,
    pub domains: Option<DomainSettings>,
    pub psm: Option<TrajectorySettings>,
    pub seed: i32,
}

/// What the consensus needs besides the embedding.
pub struct Place {
    pub layout: Layout,
    pub graph: GraphSettings,
    /// Taken from the embedding when absent.
    pub states: Option<Vec<u32>>,
}

type Found = (Option<Domains>, Option<Trajectory>);

/// `embedding` is row-major. `roots` lists the cells that may be the root.
pub fn analyse(
    embedding: Array2<f32>,
    place: Option<Place>,
    roots: &[usize],
    settings: &AnalysisSettings,
    progress: &Progress,
) -> Result<Found> {
    let points = match settings.n_pcs {
        Some(count) => pca::of_dense(embedding, count.get())?.scores,
        None => embedding,
    };
    let (points, seed) = (points.view(), settings.seed);
    let budget = settings.sample_size.map_or(usize::MAX, NonZeroUsize::get);
    let (consensus, others) = match &settings.domains {
        Some(step) if step.cluster_method == Method::Consensus => (Some(step), None),
        step => (None, step.as_ref()),
    };
    let by_consensus = |step: &DomainSettings| {
        let Place { layout, graph, states } = place.ok_or(Error::internal("no positions"))?;
        let adjacency = layout.graph(&graph, progress)?;
        progress.begin("Finding domains")?;
        let states = states.map_or_else(|| states::of(points, seed, progress), Ok)?;
        let tissue = Tissue { layout: &layout, adjacency: &adjacency, states: &states };
        domains::by_consensus(points, &tissue, (step, budget), seed, progress)
    };
    let (agreed, found) = rayon::join(
        || consensus.map(by_consensus).transpose(),
        || from_neighbours(points, others, roots, (settings, budget), progress),
    );
    let (clustered, trajectory) = found?;
    let mut found = agreed?.or(clustered);
    found.iter_mut().for_each(|found| domains::number_by_size(&mut found.labels));
    Ok((found, trajectory))
}

/// The steps that share one neighbour search in the embedding, among at most `budget` landmarks.
fn from_neighbours(
    points: ArrayView2<f32>,
    step: Option<&DomainSettings>,
    roots: &[usize],
    (settings, budget): (&AnalysisSettings, usize),
    progress: &Progress,
) -> Result<Found> {
    let for_psm = settings.psm.map(|psm| psm.psm_neighbors);
    let Some(k) = for_psm.max(step.map(|step| step.domain_neighbors)) else {
        return Ok((None, None));
    };
    let (seed, cells) = (settings.seed, points.nrows());
    progress.begin(if step.is_some() { "Finding domains" } else { "Ordering cells" })?;
    let root =
        settings.psm.map(|_| trajectory::most_remote(points, roots, seed, progress)).transpose()?;
    let budget = budget.max(20 * step.and_then(|step| step.n_domains).map_or(0, NonZeroUsize::get));
    let mut landmarks = subset(cells, budget, &mut stream(seed, Purpose::Landmarks, 0));
    // The root takes the place of a landmark.
    let root = root.map(|root| {
        let slot = landmarks.partition_point(|&cell| cell < root).min(landmarks.len() - 1);
        landmarks[slot] = root;
        slot
    });
    let index = Index::new(select(points, &landmarks), Effort::default(), seed, progress)?;
    let (indexed, slots) = (index.points.view(), inverse(&index.order));
    let neighbours = Neighbours::find(&index, k.get(), progress)?;
    let order = |(psm, root): (TrajectorySettings, usize)| {
        trajectory::find(indexed, &neighbours, psm, slots[root], seed, progress)
    };
    let (domains, trajectory) = rayon::join(
        || step.map(|step| domains::find(indexed, &neighbours, step, seed, progress)).transpose(),
        || settings.psm.zip(root).map(order).transpose(),
    );
    let (mut domains, mut trajectory) = (domains?, trajectory?);

    let nearest = (landmarks.len() < cells)
        .then(|| Nearest::find(index.points.clone(), points, seed, progress))
        .transpose()?;
    let placed = pick(&landmarks, &index.order);
    if let Some(Domains { labels, confidence, .. }) = &mut domains {
        let voted = nearest.as_ref().map(|nearest| nearest.vote(labels));
        let spread = nearest.as_ref().zip(voted.as_ref());
        let spread = spread.map(|(nearest, voted)| nearest.confidence(voted, (labels, confidence)));
        (*labels, *confidence) =
            (fill_in(voted, labels, &placed), fill_in(spread, confidence, &placed));
    }
    if let Some(Trajectory { pseudotime, root }) = &mut trajectory {
        let spread = nearest.map(|nearest| nearest.mean(|_, landmark| pseudotime[landmark]));
        (*pseudotime, *root) = (fill_in(spread, pseudotime, &placed), placed[*root]);
    }
    Ok((domains, trajectory))
}

/// Puts the landmarks' own `values` at their `cells`, among the values of all cells.
fn fill_in<T: Copy>(all: Option<Vec<T>>, values: &[T], cells: &[usize]) -> Vec<T> {
    let mut all = all.unwrap_or_else(|| values.to_vec());
    cells.iter().zip(values).for_each(|(&cell, &value)| all[cell] = value);
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{correlation, settings, uniform};

    #[test]
    fn results_on_many_cells_come_back_in_the_inputs_order() {
        // Two bars with a gap between them, and too many cells for the exact search.
        let mut points = uniform((21_000, 2), 1);
        points.column_mut(0).mapv_inplace(|x| 5.0 * x + x.signum());
        let along: Vec<f64> = points.column(0).iter().map(|&x| x.into()).collect();
        let first = along.iter().position(|&x| x < -5.95).unwrap();
        let settings = settings!("seed": 1, "psm": {"psm_neighbors": 20}, "domains": {
            "n_domains": 2, "resolution": 1.0, "cluster_method": "kmeans", "n_starts": 2, "domain_neighbors": 20
        });
        let (domains, trajectory) =
            analyse(points, None, &[first], &settings, &Progress::default()).unwrap();
        let (labels, trajectory) = (domains.unwrap().labels, trajectory.unwrap());
        assert!(
            labels.iter().zip(&along).all(|(&label, &x)| (label == labels[first]) == (x < 0.0))
        );
        assert_eq!((trajectory.root, trajectory.pseudotime[first]), (first, 0.0));
        assert!(correlation(&trajectory.pseudotime, &along) > 0.95);
    }
}
