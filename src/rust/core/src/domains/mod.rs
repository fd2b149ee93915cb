//! The last stage: domains, as clusters of the embedding, and their labels for new cells.

mod bins;
mod borders;
mod consensus;
mod labeller;
mod leiden;
mod merging;
mod mixture;
mod plain;
mod resolution;
pub(crate) mod states;
mod tree;

pub(crate) use bins::Bins;
pub use bins::Pooling;
pub(crate) use consensus::by_consensus;
pub use labeller::{Annotation, Labeller};
pub(crate) use plain::from_embedding;
pub use tree::{Branch, Node};

use crate::math::order::{group_sizes, inverse, label_count};
use crate::{Progress, Result};
use ndarray::ArrayView2;
use serde::Deserialize;
use std::num::NonZeroUsize;

/// A subsample grows to this many cells for each domain that is asked for, so that each has some.
pub(crate) const MIN_CELLS_PER_DOMAIN: usize = 20;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Consensus,
    Leiden,
    Kmeans,
    Mixture,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DomainSettings {
    /// At most the number of cells. Without it, the consensus chooses one, and otherwise Leiden runs
    /// at `resolution`.
    pub n_domains: Option<NonZeroUsize>,
    pub resolution: f64,
    pub cluster_method: Method,
    pub n_starts: NonZeroUsize,
    pub domain_neighbors: NonZeroUsize,
}

impl DomainSettings {
    pub(crate) fn wanted(&self) -> Option<usize> {
        self.n_domains.map(NonZeroUsize::get)
    }
}

#[derive(Default)]
pub struct Clustering {
    /// Numbered from zero, largest domain first.
    pub labels: Vec<usize>,
    /// From 0 to 1.
    pub confidence: Vec<f64>,
    /// How the domains merge, two at a time, down to one.
    pub tree: Vec<Branch>,
    /// The score of 1, 2, ... domains, where their number was chosen.
    pub evidence: Option<Vec<f64>>,
    /// Leiden's, where it ran.
    pub resolution: Option<f64>,
}

impl Clustering {
    /// Once every cell has its label: numbers the domains by size, and grows their tree.
    pub(crate) fn finish(mut self, points: ArrayView2<f32>, progress: &Progress) -> Result<Self> {
        number_by_size(&mut self.labels);
        self.tree = tree::ward(points, &self.labels, progress)?;
        Ok(self)
    }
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

fn number_by_size(labels: &mut [usize]) {
    renumber(labels);
    let sizes = group_sizes(labels);
    let mut largest_first: Vec<usize> = (0..sizes.len()).collect();
    largest_first.sort_by_key(|&label| std::cmp::Reverse(sizes[label]));
    let ranks = inverse(&largest_first);
    labels.iter_mut().for_each(|label| *label = ranks[*label]);
}
