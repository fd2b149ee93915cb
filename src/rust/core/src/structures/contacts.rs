//! How often groups are neighbours, against labels that are shuffled within each sample and part.
//!
//! The mean and variance under shuffling are exact (join counts; Cliff and Ord 1981), so nothing is
//! drawn at random.

use crate::math::order::pick;
use crate::math::sparse::Csr;
use crate::space::{GraphSettings, Layout};
use crate::{Progress, Result};
use ndarray::Array3;
use std::collections::BTreeMap;

/// Pairs of a cell of one group and a neighbour of another. An edge within a group counts twice.
#[derive(Clone, Copy, Debug, Default)]
pub struct ContactCount {
    pub observed: f64,
    pub expected: f64,
    pub variance: f64,
}

/// The cells that one shuffle mixes.
#[derive(Default)]
struct Block {
    sizes: BTreeMap<usize, f64>,
    cells: f64,
    edges: f64,
    /// Ordered pairs of edges that share a cell.
    chains: f64,
}

/// `labels` gives each cell's `(part, group)`. The result is parts x groups x groups.
pub fn contact_counts(
    layout: &Layout,
    graph: &GraphSettings,
    labels: &[Option<(usize, usize)>],
    (parts, groups): (usize, usize),
    progress: &Progress,
) -> Result<Array3<ContactCount>> {
    let (graph, labels) = (layout.graph(graph, progress)?, pick(labels, &layout.order));
    let mut counts = Array3::default((parts, groups, groups));
    for cells in layout.sample_ranges() {
        progress.check()?;
        for (part, block) in tally(&graph, cells, &labels, &mut counts) {
            for (&from, &from_size) in &block.sizes {
                for (&to, &to_size) in &block.sizes {
                    let count = &mut counts[[part, from, to]];
                    let (mean, variance) =
                        block.moments(from_size, (from != to).then_some(to_size));
                    count.expected += mean;
                    count.variance += variance;
                }
            }
        }
    }
    Ok(counts)
}

/// Adds one sample's contacts to `counts`, and gives its block in each part.
fn tally(
    graph: &Csr,
    cells: std::ops::Range<usize>,
    labels: &[Option<(usize, usize)>],
    counts: &mut Array3<ContactCount>,
) -> BTreeMap<usize, Block> {
    let mut blocks: BTreeMap<usize, Block> = BTreeMap::new();
    for cell in cells {
        let Some((part, group)) = labels[cell] else { continue };
        let neighbours = graph.row(cell).iter().filter_map(|edge| labels[edge.index()]);
        let mut degree = 0.0;
        for (_, other) in neighbours.filter(|label| label.0 == part) {
            counts[[part, group, other]].observed += 1.0;
            degree += 1.0;
        }
        let block = blocks.entry(part).or_default();
        *block.sizes.entry(group).or_default() += 1.0;
        block.cells += 1.0;
        block.edges += degree / 2.0;
        block.chains += degree * (degree - 1.0);
    }
    blocks
}

impl Block {
    /// The mean and variance of the count between a group of `size` and itself, or an `other` one.
    fn moments(&self, size: f64, other: Option<f64>) -> (f64, f64) {
        let draws =
            |from: f64, count: u8| (0..count).map(|taken| from - f64::from(taken)).product::<f64>();
        // The chance that some given cells are of the first group, and some more of the other.
        let chance =
            |own: u8, others: u8| match draws(size, own) * draws(other.unwrap_or(0.0), others) {
                0.0 => 0.0,
                ways => ways / draws(self.cells, own + others),
            };
        // That one edge counts; that two with a shared cell both do; and two without.
        let (single, chained, apart, times) = match other {
            None => (chance(2, 0), chance(3, 0), chance(4, 0), 2.0),
            Some(_) => (2.0 * chance(1, 1), chance(1, 2) + chance(2, 1), 4.0 * chance(2, 2), 1.0),
        };
        let mean = self.edges * single;
        let separate = self.edges * (self.edges - 1.0) - self.chains;
        let variance = mean + self.chains * chained + separate * apart - mean * mean;
        (times * mean, times * times * variance.max(0.0))
    }
}
