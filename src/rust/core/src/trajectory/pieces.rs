//! The connected pieces of a neighbour graph, and the bridges that chain them to the root.

use crate::math::distance::{Panels, point};
use crate::math::kmeans::group_means;
use crate::math::sparse::{Csr, Entry};
use crate::{Progress, Result};
use ndarray::ArrayView2;

/// An edge this light carries too little for its eigenvalue to be told from 1.
const MIN_WEIGHT: f32 = 1e-6;

pub(super) struct Piece {
    pub cells: Vec<usize>,
    /// Among `cells`, in their order.
    pub graph: Csr,
    /// The position in `cells` where the ordering starts.
    pub entry: usize,
    /// The distance in the embedding from the entry to the farthest cell.
    pub length: f64,
    /// The cell of an earlier piece that leads here, and its distance from the entry.
    pub bridge: Option<(usize, f64)>,
}

/// The pieces along the minimum spanning tree of their centres, the root's piece first.
pub(super) fn in_order_from(
    root: usize,
    graph: &Csr,
    points: ArrayView2<f32>,
    progress: &Progress,
) -> Result<Vec<Piece>> {
    let groups = graph.components(root, |_, edge| edge.value >= MIN_WEIGHT);
    let (mut labels, mut slots) = (vec![0; graph.rows()], vec![0; graph.rows()]);
    for (label, cells) in groups.iter().enumerate() {
        cells
            .iter()
            .enumerate()
            .for_each(|(slot, &cell)| (labels[cell], slots[cell]) = (label, slot));
    }
    let centres = group_means(points, &labels, groups.len());
    let panels: Vec<Panels> =
        groups.iter().map(|cells| Panels::of_rows(points, cells.iter().copied())).collect();
    let mut squares = Vec::new();
    let mut nearest_in = |group: usize, query: &[f32]| {
        panels[group].to_all(query, &mut squares);
        let slot = (0..squares.len())
            .fold(0, |best, slot| if squares[slot] < squares[best] { slot } else { best });
        let farthest = squares.iter().copied().fold(0.0, f32::max);
        (groups[group][slot], f64::from(squares[slot].sqrt()), f64::from(farthest.sqrt()))
    };

    let mut pieces = Vec::new();
    for (group, parent) in spanning_tree(centres.view()) {
        let (mut entry, mut bridge) = (root, None);
        if let Some(parent) = parent {
            // Going back and forth settles on a locally closest pair.
            entry = nearest_in(group, point(centres.view(), parent)).0;
            for _ in 0..2 {
                let across = nearest_in(parent, point(points, entry)).0;
                let (cell, gap, _) = nearest_in(group, point(points, across));
                (entry, bridge) = (cell, Some((across, gap)));
            }
        }
        let cells = groups[group].clone();
        let graph = Csr::from_rows((cells.len(), cells.len()), progress, |slot, entries| {
            let edges = graph.row(cells[slot]).iter().filter(|edge| edge.value >= MIN_WEIGHT);
            entries.extend(edges.map(|edge| Entry::new(slots[edge.index()], edge.value)));
        })?;
        let length = nearest_in(group, point(points, entry)).2;
        pieces.push(Piece { cells, graph, entry: slots[entry], length, bridge });
    }
    Ok(pieces)
}

/// Prim's algorithm from the first point: each point with its parent, parents first.
fn spanning_tree(points: ArrayView2<f32>) -> Vec<(usize, Option<usize>)> {
    let (panels, mut squares) = (Panels::new(points), Vec::new());
    let mut waiting: Vec<_> = (1..points.nrows()).map(|row| (row, 0, f32::INFINITY)).collect();
    let (mut tree, mut latest) = (vec![(0, None)], 0);
    loop {
        panels.to_all(point(points, latest), &mut squares);
        for (row, parent, least) in &mut waiting {
            if squares[*row] < *least {
                (*parent, *least) = (latest, squares[*row]);
            }
        }
        let Some(next) = (0..waiting.len()).min_by(|&a, &b| waiting[a].2.total_cmp(&waiting[b].2))
        else {
            return tree;
        };
        let (row, parent, _) = waiting.swap_remove(next);
        tree.push((row, Some(parent)));
        latest = row;
    }
}
