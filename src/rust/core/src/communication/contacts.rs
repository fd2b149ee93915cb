//! Which groups of cells touch in the tissue.

use crate::math::order::{group_sizes, pick};
use crate::math::sparse::Csr;
use crate::space::{GraphKind, GraphSettings, Layout};
use crate::{Progress, Result};
use ndarray::ArrayView2;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;

/// The first ring of a hexagonal grid. It sets the graph's reach, whatever the unit.
const RING: NonZeroUsize = NonZeroUsize::new(6).unwrap();
/// The fewest connected cells of one group that are no strays.
const PATCH: usize = 10;
/// A group with a larger share of its cells in smaller patches is scattered by nature, as a cell
/// type is, and has no strays.
const SCATTERED: f64 = 0.25;

/// Two groups that meet, the lower first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contact {
    pub groups: (usize, usize),
    /// The cells on the shorter side of their border, in the sample where that is longest.
    pub cells: usize,
}

pub fn contacts(
    coordinates: ArrayView2<f64>,
    samples: &[usize],
    labels: &[usize],
    progress: &Progress,
) -> Result<Vec<Contact>> {
    // Delaunay edges never jump over a thin layer, but the alpha complex is two-dimensional.
    let graph = if coordinates.ncols() == 2 { GraphKind::Alpha } else { GraphKind::Knn };
    let layout = Layout::new(coordinates, samples);
    let graph = layout.graph(&GraphSettings { graph, k: RING, radius: None }, progress)?;
    let labels = pick(labels, &layout.order);
    let stray = strays(&graph, &labels);

    let (mut longest, mut met) = (BTreeMap::new(), Vec::new());
    for sample in layout.sample_ranges() {
        progress.check()?;
        let mut borders = BTreeMap::new();
        for cell in sample.filter(|&cell| !stray[cell]) {
            let others = graph.row(cell).iter().map(|edge| edge.index());
            let foreign = others.filter(|&other| labels[other] != labels[cell] && !stray[other]);
            met.extend(foreign.map(|other| labels[other]));
            met.sort_unstable();
            met.dedup();
            met.drain(..).for_each(|group| *borders.entry((labels[cell], group)).or_insert(0) += 1);
        }
        for (&(a, b), &cells) in borders.iter().filter(|((a, b), _)| a < b) {
            let longest = longest.entry((a, b)).or_insert(0);
            *longest = usize::min(cells, borders[&(b, a)]).max(*longest);
        }
    }
    Ok(longest.into_iter().map(|(groups, cells)| Contact { groups, cells }).collect())
}

fn strays(graph: &Csr, labels: &[usize]) -> Vec<bool> {
    let sizes = group_sizes(labels);
    let (mut in_small_patch, mut loose) = (vec![false; labels.len()], vec![0; sizes.len()]);
    let patches = graph.components(0, |cell, edge| labels[edge.index()] == labels[cell]);
    for cell in patches.into_iter().filter(|patch| patch.len() < PATCH).flatten() {
        in_small_patch[cell] = true;
        loose[labels[cell]] += 1;
    }
    let is_compact = |group: usize| loose[group] as f64 <= SCATTERED * sizes[group] as f64;
    in_small_patch
        .into_iter()
        .zip(labels)
        .map(|(small, &group)| small && is_compact(group))
        .collect()
}
