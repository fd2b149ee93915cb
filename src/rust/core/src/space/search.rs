//! Neighbours by position, within one sample.

use super::{Point, distance};
use crate::math::order::median;
use crate::math::parallel::blocks;
use crate::math::sparse::{Csr, Entry};
use crate::{Error, Progress, Result};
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

/// Runs a query on either kind of tree, giving `(cell, squared distance)` pairs.
macro_rules! query {
    ($search:expr, $point:expr, $method:ident($argument:expr)) => {{
        let [x, y, z] = $point;
        let found = match &$search.tree {
            Tree::Flat(tree) => {
                tree.query(&[x, y]).$method::<SquaredEuclidean<f64>>($argument).execute()
            }
            Tree::Solid(tree) => {
                tree.query(&[x, y, z]).$method::<SquaredEuclidean<f64>>($argument).execute()
            }
        };
        found.into_iter().map(|found| (found.item as usize, found.distance))
    }};
}

impl<'a> Search<'a> {
    pub fn new(points: &'a [Point]) -> Result<Self> {
        let tree = if points.iter().all(|point| point[2] == 0.0) {
            let flat: Vec<[f64; 2]> = points.iter().map(|&[x, y, _]| [x, y]).collect();
            Tree::Flat(ImmutableKdTree::new_from_slice(&flat).map_err(Error::internal)?)
        } else {
            Tree::Solid(ImmutableKdTree::new_from_slice(points).map_err(Error::internal)?)
        };
        Ok(Self { points, tree })
    }

    /// Up to `k` other cells with their distances, nearest first.
    pub fn nearest(&self, cell: usize, k: usize) -> Vec<(usize, f64)> {
        let count = NonZeroUsize::MIN.saturating_add(k.min(self.points.len() - 1));
        let others =
            query!(self, self.points[cell], nearest_n(count)).filter(|&(other, _)| other != cell);
        others.take(k).map(|(other, squared)| (other, squared.sqrt())).collect()
    }

    pub fn nearest_graph(&self, k: usize, progress: &Progress) -> Result<Csr> {
        Csr::from_rows((self.points.len(), self.points.len()), progress, |cell, entries| {
            entries
                .extend(self.nearest(cell, k).into_iter().map(|(other, _)| Entry::new(other, 1.0)));
        })
    }

    /// The cell that is nearest to any `point`, and its distance.
    pub fn nearest_to(&self, point: Point) -> (usize, f64) {
        let found = match &self.tree {
            Tree::Flat(tree) => {
                tree.query(&[point[0], point[1]])
                    .nearest_one::<SquaredEuclidean<f64>>()
                    .execute()
                    .item
            }
            Tree::Solid(tree) => {
                tree.query(&point).nearest_one::<SquaredEuclidean<f64>>().execute().item
            }
        };
        (found as usize, distance(point, self.points[found as usize]))
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    pub fn within(&self, cell: usize, radius: f64) -> impl Iterator<Item = usize> {
        let found = query!(self, self.points[cell], within(radius * radius));
        found.map(|(other, _)| other).filter(move |&other| other != cell)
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
