//! Domains as the consensus of many mixtures, and the evidence for their number.
//!
//! Each mixture is fitted with a few components too many, which are then merged by what they
//! tell about cell states and by the borders that they share. Cells that the mixtures keep putting
//! together form a domain.

mod evidence;
mod member;

use super::borders::{redraw, restore_lost};
use super::merging::{Average, merge_down};
use super::{Clustering, DomainSettings, MIN_CELLS_PER_DOMAIN, renumber};
use crate::math::dense::{matrix, product_into, select};
use crate::math::distance::point;
use crate::math::kmeans::{Points, assign, group_means};
use crate::math::order::{group_sizes, inverse, largest, pick};
use crate::math::parallel::blocks;
use crate::math::pca::Projection;
use crate::math::random::{Purpose, stream};
use crate::space::Tissue;
use crate::{Progress, Result};
use member::{DIMS, Member, Subsample};
use ndarray::{Array1, Array2, ArrayView2, Axis};
use rayon::prelude::*;
use std::ops::RangeInclusive;

/// A mixture has this many components more than there are domains. Smoothing leaves rims between
/// domains, and without spare components a rim would take the place of a domain.
const SPARE: RangeInclusive<usize> = 2..=8;
/// Mixtures times domains, which is the width of a cell's row. It bounds the memory: fewer mixtures
/// are fitted where they would pass it.
const MAX_MEMBERSHIPS: usize = 3000;
/// Linkage works on at least this many groups of like cells, since pairs of cells are too many.
const MIN_GROUPS: usize = 60;
/// The rise in log-probability, over all cells, by which one labelling is clearly the better.
const CLEAR_GAIN: f64 = 50.0;
/// Cells whose memberships stay in the cache.
const BLOCK: usize = 512;

/// `embedding`, `states` and the result are in the caller's order of cells. The mixtures are fitted
/// to about `budget` cells.
pub(crate) fn by_consensus(
    embedding: ArrayView2<f32>,
    states: &[u32],
    tissue: &Tissue,
    settings: &DomainSettings,
    budget: usize,
    seed: i32,
    progress: &Progress,
) -> Result<Clustering> {
    let order = &tissue.layout.order;
    let states = pick(states, order);
    let budget = budget.max(MIN_CELLS_PER_DOMAIN * settings.wanted().unwrap_or(0));
    let subsample = Subsample::draw(embedding, &states, tissue, budget, seed, progress)?;
    let (wanted, evidence) = match settings.wanted() {
        Some(wanted) => (wanted, None),
        None => {
            let evidence = evidence::weigh(&subsample, progress)?;
            (evidence.chosen, Some(evidence.scores))
        }
    };
    let (consensus, subsample_labels) =
        Consensus::learn(&subsample, wanted, settings.n_starts.get(), progress)?;

    let affinities = consensus.affinities(embedding, order, progress)?;
    let mut labels = consensus.nearest_domains(&affinities);
    for (&cell, label) in subsample.tiles.cells.iter().zip(subsample_labels) {
        labels[cell] = label;
    }
    let redrawn = redraw(&labels, &states, &tissue.adjacency, progress)?;
    let confidence = |&cell: &usize| {
        let own = point(affinities.view(), cell);
        let backing = redrawn.probabilities[cell] * own[redrawn.labels[cell]];
        f64::from(backing / own.iter().sum::<f32>()).clamp(0.0, 1.0)
    };
    let places = inverse(order);
    Ok(Clustering {
        labels: pick(&redrawn.labels, &places),
        confidence: places.iter().map(confidence).collect(),
        evidence,
        ..Clustering::default()
    })
}

/// What is learnt from the subsample, and labels any cell.
struct Consensus {
    /// From the embedding to what the mixtures read.
    projection: Projection,
    ensemble: Ensemble,
    /// Domains x memberships: the mean memberships of each domain's cells.
    centres: Array2<f32>,
}

struct Ensemble {
    members: Vec<Member>,
    /// Of each member.
    domains: usize,
}

impl Ensemble {
    fn width(&self) -> usize {
        self.members.len() * self.domains
    }

    /// Every member's memberships, one below the other, for each column of `points`.
    fn memberships(&self, points: ArrayView2<f32>) -> Array2<f32> {
        let mut stacked = Array2::zeros((self.width(), points.ncols()));
        let parts = stacked.axis_chunks_iter_mut(Axis(0), self.domains);
        for (member, own) in self.members.iter().zip(parts) {
            member.add_memberships(points, own);
        }
        stacked
    }
}

impl Consensus {
    /// Also gives the labels of the subsample's own cells.
    fn learn(
        subsample: &Subsample,
        domains: usize,
        mixtures: usize,
        progress: &Progress,
    ) -> Result<(Self, Vec<usize>)> {
        let components = domains + SPARE.start()..=domains + SPARE.end();
        let members =
            (0..mixtures.min(MAX_MEMBERSHIPS / domains).max(1)).into_par_iter().map(|index| {
                Member::learn(subsample, index, DIMS, components.clone(), domains, progress)
            });
        let ensemble = Ensemble { members: members.collect::<Result<_>>()?, domains };

        let parts: Vec<_> = subsample.columns.axis_chunks_iter(Axis(1), BLOCK).collect();
        let rows = parts.into_par_iter().map(|points| {
            let by_cell = ensemble.memberships(points).t().as_standard_layout().into_owned();
            by_cell.into_raw_vec_and_offset().0
        });
        let shape = (subsample.rows.nrows(), ensemble.width());
        let memberships = matrix(shape, rows.collect::<Vec<_>>().concat());
        let score = |labels: &[usize]| subsample.score(labels);
        let (centres, labels) =
            agree(memberships.view(), domains, score, subsample.seed, progress)?;
        Ok((Self { projection: subsample.projection.clone(), ensemble, centres }, labels))
    }

    /// For each of the `cells`, how often the mixtures put it with each domain's cells.
    fn affinities(
        &self,
        embedding: ArrayView2<f32>,
        cells: &[usize],
        progress: &Progress,
    ) -> Result<Array2<f32>> {
        let domains = self.centres.nrows();
        let parts = blocks(cells.len(), BLOCK).map(|range| {
            progress.check()?;
            let points = self.projection.project(select(embedding, &cells[range]).view());
            let memberships = self.ensemble.memberships(points.t());
            let mut affinities = vec![0.0; points.nrows() * domains];
            product_into(&mut affinities, memberships.t(), self.centres.t());
            Ok(affinities)
        });
        Ok(matrix((cells.len(), domains), parts.collect::<Result<Vec<_>>>()?.concat()))
    }

    /// The nearest centre is the one with the highest affinity, less half its squared length.
    fn nearest_domains(&self, affinities: &Array2<f32>) -> Vec<usize> {
        let half_lengths = self.centres.pow2().sum_axis(Axis(1)) / 2.0;
        let nearest = |cell| {
            largest((&affinities.row(cell) - &half_lengths).as_slice().expect("a new array"))
        };
        (0..affinities.nrows()).into_par_iter().map(nearest).collect()
    }
}

/// Average linkage on how often two cells share a domain, then a few rounds of k-means. Gives the
/// centre of each domain, and the cells' labels. `score` is the log-probability of a labelling.
fn agree(
    memberships: ArrayView2<f32>,
    wanted: usize,
    score: impl Fn(&[usize]) -> f64,
    seed: i32,
    progress: &Progress,
) -> Result<(Array2<f32>, Vec<usize>)> {
    let (points, mut rng) = (Points::new(memberships), stream(seed, Purpose::Clustering, 0));
    let count = (2 * wanted).max(MIN_GROUPS).min(memberships.nrows());
    let mut groups = points.kmeans(count, 2, &mut rng, progress)?.assignment.labels;
    let count = renumber(&mut groups);
    let sizes: Array1<f64> = group_sizes(&groups).iter().map(|&size| size as f64).collect();
    let (means, domains) = (group_means(memberships, &groups, count), count.min(wanted));
    let link = |size_power: i32| -> Result<Vec<usize>> {
        let mut average = Average::new(means.view(), sizes.clone(), size_power);
        let mut labels = pick(&merge_down(&mut average, count, wanted, progress)?.labels, &groups);
        for _ in 0..3 {
            let centres = group_means(memberships, &labels, domains);
            let mut moved = assign(&points.panels, centres.view(), progress)?.labels;
            restore_lost(&mut moved, &labels);
            labels = moved;
        }
        Ok(labels)
    };
    // Plain linkage can spend a domain on a few odd cells, and leave two large regions as one.
    let (plain, weighted) = (link(0)?, link(1)?);
    let is_better = weighted != plain && score(&weighted) > score(&plain) + CLEAR_GAIN;
    let labels = if is_better { weighted } else { plain };
    Ok((group_means(memberships, &labels, domains), labels))
}

#[cfg(test)]
mod tests;
