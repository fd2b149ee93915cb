//! The steps after training: the domains and the pSM, side by side.

use crate::domains::{
    self, Bins, Clustering, DomainSettings, MIN_CELLS_PER_DOMAIN, Method, Pooling, states,
};
use crate::math::dense::select;
use crate::math::landmarks::Nearest;
use crate::math::neighbours::{Effort, Index, Neighbours};
use crate::math::order::{inverse, pick};
use crate::math::pca;
use crate::math::random::{Purpose, stream, subset};
use crate::space::{GraphSettings, Positions, Tissue};
use crate::trajectory::{self, Trajectory, TrajectorySettings};
use crate::{Error, Progress, Result};
use ndarray::{Array2, ArrayView2, s};
use serde::Deserialize;
use std::num::NonZeroUsize;

/// A step whose settings are absent is skipped. Neighbour counts are at least 2.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AnalysisSettings {
    /// Work on this many principal components of the embedding.
    pub n_pcs: Option<NonZeroUsize>,
    /// Work on this many cells, and carry the results over to the others.
    pub sample_size: Option<NonZeroUsize>,
    pub domains: Option<DomainSettings>,
    pub psm: Option<TrajectorySettings>,
    pub seed: i32,
}

impl AnalysisSettings {
    fn budget(&self) -> usize {
        self.sample_size.map_or(usize::MAX, NonZeroUsize::get)
    }
}

/// What the consensus and pooled bins need besides the embedding.
pub struct Surroundings {
    pub positions: Positions,
    pub graph: GraphSettings,
    /// Built from those when absent.
    pub tissue: Option<Tissue>,
    /// Taken from the embedding when absent.
    pub states: Option<Vec<u32>>,
    pub pooling: Option<Pooling>,
}

#[derive(Default)]
pub struct Analysis {
    pub clustering: Option<Clustering>,
    pub trajectory: Option<Trajectory>,
}

/// `embedding` is row-major; with pooling, it is that of the pools. `roots` lists the cells that may be the root.
pub fn analyse(
    embedding: Array2<f32>,
    mut surroundings: Option<Surroundings>,
    roots: &[usize],
    settings: &AnalysisSettings,
    progress: &Progress,
) -> Result<Analysis> {
    if let Some(pooling) = surroundings.as_mut().and_then(|given| given.pooling.take()) {
        let bins = surroundings.expect("it held the pooling");
        return through_pools(embedding, bins, &pooling, roots, settings, progress);
    }
    let points = match settings.n_pcs {
        Some(count) => pca::of_dense(embedding, count.get())?.scores,
        None => embedding,
    };
    let (points, seed) = (points.view(), settings.seed);
    let (consensus, plain) = match &settings.domains {
        Some(step) if step.cluster_method == Method::Consensus => (Some(step), None),
        step => (None, step.as_ref()),
    };
    let by_consensus = |step: &DomainSettings| {
        let Surroundings { positions, graph, tissue, states, .. } =
            surroundings.ok_or(Error::internal("no positions"))?;
        let tissue = tissue.map_or_else(|| Tissue::new(positions, &graph, progress), Ok)?;
        progress.begin("Finding domains")?;
        let states = states.map_or_else(|| states::of(points, seed, progress), Ok)?;
        domains::by_consensus(points, &states, &tissue, step, settings.budget(), seed, progress)
    };
    let by_neighbours = || {
        let search =
            |points, plain, psm| from_neighbours(points, plain, psm, roots, settings, progress);
        let dims =
            settings.psm.and_then(|psm| psm.psm_dims).filter(|dims| dims.get() < points.ncols());
        let Some(dims) = dims else { return search(points, plain, settings.psm) };
        Ok(Analysis {
            clustering: search(points, plain, None)?.clustering,
            trajectory: search(points.slice_move(s![.., ..dims.get()]), None, settings.psm)?
                .trajectory,
        })
    };
    let (agreed, others) = rayon::join(|| consensus.map(by_consensus).transpose(), by_neighbours);
    let Analysis { clustering, trajectory } = others?;
    let clustering = agreed?.or(clustering).map(|found| found.finish(points, progress));
    Ok(Analysis { clustering: clustering.transpose()?, trajectory })
}

/// Analyses the pools, and gives each bin its result.
fn through_pools(
    of_pools: Array2<f32>,
    bins: Surroundings,
    pooling: &Pooling,
    roots: &[usize],
    settings: &AnalysisSettings,
    progress: &Progress,
) -> Result<Analysis> {
    let (pools, of_bin) = (&pooling.pools, &pooling.pools.of_bin);
    let (positions, states) =
        (pools.positions(&bins.positions), Some(pools.shared(&pooling.states)));
    let build = || Tissue::new(bins.positions, &GraphSettings::OF_BINS, progress);
    let tissue = bins.tissue.map_or_else(build, Ok)?;
    let surroundings =
        Surroundings { positions, graph: bins.graph, tissue: None, states, pooling: None };
    let mut root_pools = pick(of_bin, roots);
    root_pools.sort_unstable();
    root_pools.dedup();
    let mut analysis = analyse(of_pools, Some(surroundings), &root_pools, settings, progress)?;

    let unpooling = Bins { pools, tissue: &tissue, progress };
    if let Some(found) = &mut analysis.clustering {
        let states = bins.states.ok_or(Error::internal("no states"))?;
        (found.labels, found.confidence) =
            unpooling.domains(&found.labels, &found.confidence, &states)?;
    }
    if let Some(Trajectory { pseudotime, root }) = &mut analysis.trajectory {
        *pseudotime = unpooling.shares(pseudotime)?;
        let candidates = roots.iter().copied().filter(|&bin| of_bin[bin] == *root);
        *root = candidates
            .min_by(|&a, &b| pseudotime[a].total_cmp(&pseudotime[b]))
            .expect("its pool was a root");
        pseudotime[*root] = 0.0;
        let latest = pseudotime.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        pseudotime.iter_mut().for_each(|time| *time /= latest);
    }
    Ok(analysis)
}

/// The steps that share one neighbour search in the embedding: the pSM, and the `plain` clusterings.
/// They work on landmarks, a random subsample, whose results then go to the cells near them.
fn from_neighbours(
    points: ArrayView2<f32>,
    plain: Option<&DomainSettings>,
    psm: Option<TrajectorySettings>,
    roots: &[usize],
    settings: &AnalysisSettings,
    progress: &Progress,
) -> Result<Analysis> {
    let for_psm = psm.map(|psm| psm.psm_neighbors);
    let Some(k) = for_psm.max(plain.map(|step| step.domain_neighbors)) else {
        return Ok(Analysis::default());
    };
    let (seed, cells) = (settings.seed, points.nrows());
    progress.begin(if plain.is_some() { "Finding domains" } else { "Ordering cells" })?;
    let root = psm.map(|_| trajectory::most_remote(points, roots, seed, progress)).transpose()?;
    let wanted = plain.and_then(DomainSettings::wanted).unwrap_or(0);
    // The pSM is one smooth axis, which half as many cells show as well in a quarter of the time.
    let budget = if plain.is_some() { settings.budget() } else { settings.budget().div_ceil(2) };
    let budget = budget.max(MIN_CELLS_PER_DOMAIN * wanted).max(2);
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
    let cluster = |step| domains::from_embedding(indexed, &neighbours, step, seed, progress);
    let order = |(psm, root): (TrajectorySettings, usize)| {
        trajectory::find(indexed, &neighbours, psm, slots[root], seed, progress)
    };
    let (clustering, trajectory) =
        rayon::join(|| plain.map(cluster).transpose(), || psm.zip(root).map(order).transpose());
    let (mut clustering, mut trajectory) = (clustering?, trajectory?);

    let nearest = (landmarks.len() < cells)
        .then(|| Nearest::find(index.points.clone(), points, seed, progress))
        .transpose()?;
    let placed = pick(&landmarks, &index.order);
    if let Some(Clustering { labels, confidence, .. }) = &mut clustering {
        let voted = nearest.as_ref().map(|nearest| nearest.vote(labels));
        let spread = nearest.as_ref().zip(voted.as_ref());
        let spread = spread.map(|(nearest, voted)| nearest.confidence(voted, labels, confidence));
        (*labels, *confidence) =
            (fill_in(voted, labels, &placed), fill_in(spread, confidence, &placed));
    }
    if let Some(Trajectory { pseudotime, root }) = &mut trajectory {
        let spread = nearest.map(|nearest| nearest.mean(|_, landmark| pseudotime[landmark]));
        (*pseudotime, *root) = (fill_in(spread, pseudotime, &placed), placed[*root]);
    }
    Ok(Analysis { clustering, trajectory })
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
        let Analysis { clustering, trajectory } =
            analyse(points, None, &[first], &settings, &Progress::default()).unwrap();
        let (labels, trajectory) = (clustering.unwrap().labels, trajectory.unwrap());
        assert!(
            labels.iter().zip(&along).all(|(&label, &x)| (label == labels[first]) == (x < 0.0))
        );
        assert_eq!((trajectory.root, trajectory.pseudotime[first]), (first, 0.0));
        assert!(correlation(&trajectory.pseudotime, &along) > 0.95);
    }

    #[test]
    fn the_psm_ignores_the_later_columns() {
        // The last column splits a bar into two, which would otherwise be ordered one after the other.
        let mut points = uniform((1500, 3), 1) * ndarray::arr1(&[5.0, 0.3, 1.0]);
        points.column_mut(2).mapv_inplace(f32::signum);
        let along: Vec<f64> = points.column(0).iter().map(|&x| x.into()).collect();
        let first = along.iter().position(|&x| x < -4.9).unwrap();
        let agreement = |dims: usize| {
            let settings = settings!("seed": 1, "psm": {"psm_neighbors": 20, "psm_dims": dims});
            let found = analyse(points.clone(), None, &[first], &settings, &Progress::default());
            correlation(&found.unwrap().trajectory.unwrap().pseudotime, &along)
        };
        assert!(agreement(2) > 0.95 && agreement(3) < 0.9);
    }
}
