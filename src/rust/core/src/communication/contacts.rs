//! Which groups of cells touch in the tissue.

use crate::order::pick;
use crate::space::{GraphKind, GraphSettings, Layout};
use crate::sparse::Csr;
use crate::statistics::group_sizes;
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
    for sample in layout.samples() {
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
    let (mut seen, mut in_small_patch) = (vec![false; labels.len()], vec![false; labels.len()]);
    let (mut loose, mut patch) = (vec![0; sizes.len()], Vec::new());
    for start in 0..labels.len() {
        if std::mem::replace(&mut seen[start], true) {
            continue;
        }
        patch.clear();
        patch.push(start);
        let mut visited = 0;
        while let Some(&cell) = patch.get(visited) {
            visited += 1;
            for other in graph.row(cell).iter().map(|edge| edge.index()) {
                if labels[other] == labels[start] && !std::mem::replace(&mut seen[other], true) {
                    patch.push(other);
                }
            }
        }
        if patch.len() < PATCH {
            loose[labels[start]] += patch.len();
            patch.iter().for_each(|&cell| in_small_patch[cell] = true);
        }
    }
    let is_compact = |group: usize| loose[group] as f64 <= SCATTERED * sizes[group] as f64;
    in_small_patch
        .into_iter()
        .zip(labels)
        .map(|(small, &group)| small && is_compact(group))
        .collect()
}
