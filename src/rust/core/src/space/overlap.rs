//! The neighbours of a few cells, from which sections that lie on top of each other can be told.

use super::Layout;
use super::search::Search;
use crate::{Progress, Result};
use rayon::prelude::*;

/// Cells that are looked at in all. They give a share to within a few percent.
const PROBED: usize = 5000;
/// The neighbour whose distance is the local spacing: the last of a hexagonal grid's first ring.
const RING: usize = 6;
/// Ordinary neighbours, by their rank: far enough to be from a cell's own section, among a dozen.
const USUAL: [usize; 2] = [18, 36];

/// Cells are in the caller's order.
pub struct Probe {
    pub cell: usize,
    pub nearest: usize,
    pub usual: [usize; 2],
    /// The distance to the nearest cell, as a share of the local spacing.
    pub closeness: f64,
}

impl Layout {
    pub fn probe_neighbours(&self, progress: &Progress) -> Result<Vec<Probe>> {
        let spacing = self.order.len().div_ceil(PROBED);
        let samples = self.samples.par_iter().filter(|sample| sample.cells.len() > USUAL[1]);
        let parts = samples.map(|sample| {
            progress.check()?;
            let search = Search::new(&self.points[sample.cells.clone()]);
            let order = &self.order[sample.cells.clone()];
            let probe = |cell: usize| {
                let ring = search.nearest(cell, USUAL[1]);
                Probe {
                    cell: order[cell],
                    nearest: order[ring[0].0],
                    usual: USUAL.map(|rank| order[ring[rank - 1].0]),
                    closeness: ring[0].1 / ring[RING - 1].1.max(f64::MIN_POSITIVE),
                }
            };
            Ok((0..order.len()).step_by(spacing).map(probe).collect::<Vec<_>>())
        });
        Ok(parts.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}
