//! Neighbours by position, within one sample.

use super::{Point, distance};
use crate::math::order::median;
use crate::math::parallel::blocks;
use crate::math::sparse::{Csr, Entry};
use crate::{Progress, Result};
use kiddo::{ImmutableKdTree, SquaredEuclidean};
use rayon::prelude::*;
use std::num::NonZeroUsize;

pub(crate) struct Search<'a> {
    points: &'a [Point],
    tree: Tree,
}

/// A flat sample gets a tree of its own kind: splits on a constant axis would separate nothing.
enum Tree {
    Flat(ImmutableKdTree<f64, 2>),
    Solid(ImmutableKdTree<f64, 3>),
}

/// Runs a query on either kind of tree.
macro_rules! query {
    ($search:expr, $point:expr, $method:ident($($argument:expr)?)) => {{
        let [x, y, z] = $point;
        match &$search.tree {
            Tree::Flat(tree) => tree.$method::<SquaredEuclidean>(&[x, y] $(, $argument)?),
            Tree::Solid(tree) => tree.$method::<SquaredEuclidean>(&[x, y, z] $(, $argument)?),
        }
    }};
}

impl<'a> Search<'a> {
    pub fn new(points: &'a [Point]) -> Self {
        let tree = if points.iter().all(|point| point[2] == 0.0) {
            let flat: Vec<[f64; 2]> = points.iter().map(|&[x, y, _]| [x, y]).collect();
            Tree::Flat(ImmutableKdTree::new_from_slice(&flat))
        } else {
            Tree::Solid(ImmutableKdTree::new_from_slice(points))
        };
        Self { points, tree }
    }

    /// Up to `k` other cells with their distances, nearest first.
    pub fn nearest(&self, cell: usize, k: usize) -> Vec<(usize, f64)> {
        let count = NonZeroUsize::MIN.saturating_add(k.min(self.points.len() - 1));
        let found = query!(self, self.points[cell], nearest_n(count)).into_iter();
        let others = found.filter(|found| found.item as usize != cell);
        others.take(k).map(|found| (found.item as usize, found.distance.sqrt())).collect()
    }

    pub fn nearest_graph(&self, k: usize, progress: &Progress) -> Result<Csr> {
        Csr::from_rows((self.points.len(), self.points.len()), progress, |cell, entries| {
            let mut nearest = self.nearest(cell, k + 1);
            // Of equally near cells, as on a grid, those that the tree meets first are taken. Stored
            // models were fitted so.
            if nearest.len() > k && nearest[k].1 == nearest[k - 1].1 && nearest[k].1 > 0.0 {
                let apart = |other: usize| (other, distance(self.points[cell], self.points[other]));
                nearest = self.within(cell, nearest[k].1 + 0.5).map(apart).collect();
                nearest.sort_by(|a, b| a.1.total_cmp(&b.1));
            }
            entries.extend(nearest.into_iter().take(k).map(|(other, _)| Entry::new(other, 1.0)));
        })
    }

    /// The cell that is nearest to any `point`, and its distance.
    pub fn nearest_to(&self, point: Point) -> (usize, f64) {
        let found = query!(self, point, nearest_one());
        (found.item as usize, found.distance.sqrt())
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn within(&self, cell: usize, radius: f64) -> impl Iterator<Item = usize> {
        let found = query!(self, self.points[cell], within_unsorted(radius * radius));
        found.into_iter().map(|found| found.item as usize).filter(move |&other| other != cell)
    }

    /// The mean distance to the `k` nearest cells, leaving out cells at the same position.
    pub fn mean_distance(&self, k: usize, progress: &Progress) -> Result<f64> {
        let parts = blocks(self.points.len(), 512).map(|cells| {
            progress.check()?;
            let distances = cells.flat_map(|cell| self.nearest(cell, k)).map(|found| found.1);
            let apart = distances.filter(|&distance| distance > 0.0);
            Ok(apart.fold((0.0, 0_usize), |(sum, count), distance| (sum + distance, count + 1)))
        });
        let (sums, counts): (Vec<f64>, Vec<usize>) = parts.collect::<Result<_>>()?;
        Ok(sums.iter().sum::<f64>() / counts.iter().sum::<usize>().max(1) as f64)
    }

    /// The radius that gives the median cell `k` neighbours. It lies halfway to the next
    /// neighbour, so that on a grid it falls between two rings.
    pub fn radius_holding(&self, k: usize) -> f64 {
        let reach = |cell| match self.nearest(cell, k + 1)[..] {
            [.., (_, inner), (_, outer)] => f64::midpoint(inner, outer),
            [(_, only)] => only,
            [] => 0.0,
        };
        let radii: Vec<f64> = self.spread(10_000).map(reach).collect();
        median(radii.into_iter()).unwrap_or(0.0) + 1.0
    }

    /// An estimate, quick for any radius.
    pub fn mean_count_within(&self, radius: f64) -> usize {
        let counts = self.spread(32).map(|cell| self.within(cell, radius).count());
        counts.sum::<usize>() / self.spread(32).len()
    }

    /// At most `limit` cells from all over the sample.
    fn spread(&self, limit: usize) -> impl IndexedParallelIterator<Item = usize> {
        let cells = self.points.len();
        (0..cells).into_par_iter().step_by(cells.div_ceil(limit))
    }
}
