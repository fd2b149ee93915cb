//! The ligand that a cell receives: a weighted mean of what the cells around it make.

use super::secreted_weight;
use crate::math::sparse::{Csr, Entry};
use crate::space::{Point, Search, distance};
use crate::{Progress, Result};
use std::collections::HashMap;

/// Cells are pooled in this many squares, or cubes, to a range. The work then does not grow with the
/// range, and at the default range a pool is about one cell.
const POOLS_PER_RANGE: [f64; 2] = [6.5, 3.0];

/// The spread of a secreted ligand within one sample.
pub(super) struct Spread {
    pool_of: Vec<u32>,
    /// Between the pools, and from each to itself.
    weights: Csr,
    /// For each pool, the summed weights of a cell's neighbours.
    totals: Vec<f32>,
}

impl Spread {
    pub fn new(points: &[Point], range: f64, progress: &Progress) -> Result<Self> {
        let side = range / POOLS_PER_RANGE[usize::from(points.iter().any(|point| point[2] != 0.0))];
        let (mut pools, mut sums) = (HashMap::new(), Vec::<(Point, f64)>::new());
        let mut pool_of = Vec::with_capacity(points.len());
        for point in points {
            let pool = *pools.entry(point.map(|axis| (axis / side) as i64)).or_insert(sums.len());
            sums.resize(pools.len(), ([0.0; 3], 0.0));
            let (sum, count) = sums[pool];
            sums[pool] = (std::array::from_fn(|axis| sum[axis] + point[axis]), count + 1.0);
            pool_of.push(pool as u32);
        }
        let centres: Vec<Point> =
            sums.iter().map(|(sum, count)| sum.map(|axis| axis / count)).collect();
        let search = Search::new(&centres);
        let weights = Csr::from_rows((centres.len(), centres.len()), progress, |pool, entries| {
            let weight = |other: usize| {
                secreted_weight(distance(centres[pool], centres[other]) / range) as f32
            };
            entries.extend(
                search
                    .within(pool, range)
                    .chain([pool])
                    .map(|other| Entry::new(other, weight(other))),
            );
        })?;
        let total = |row: &[Entry]| {
            row.iter().map(|edge| edge.value * sums[edge.index()].1 as f32).sum::<f32>() - 1.0
        };
        Ok(Self { pool_of, totals: weights.iter().map(total).collect(), weights })
    }

    /// Each cell's mean of the other cells' `values`.
    pub fn mean_around(&self, values: &[f32]) -> Vec<f32> {
        let mut pooled = vec![0.0; self.totals.len()];
        self.pool_of.iter().zip(values).for_each(|(&pool, value)| pooled[pool as usize] += value);
        let sum = |row: &[Entry]| row.iter().map(|edge| edge.value * pooled[edge.index()]).sum();
        let sums: Vec<f32> = self.weights.iter().map(sum).collect();
        // A lone neighbour at the end of the range must not count as a whole neighbourhood.
        let mean = |(&pool, own): (&u32, &f32)| {
            (sums[pool as usize] - own) / self.totals[pool as usize].max(1.0)
        };
        self.pool_of.iter().zip(values).map(mean).collect()
    }
}
