//! Tiles of tissue with their borders, for work that need not see every cell at once.

use crate::random::{Generator, subset};
use crate::sparse::{Csr, Entry};
use std::ops::Range;

pub(crate) struct Patch {
    /// In the layout's order.
    pub cells: Vec<usize>,
    /// The positions in `cells` of the tiles' own cells; the others are the border.
    pub core: Vec<usize>,
    /// Among `cells`.
    pub adjacency: Csr,
}

impl Patch {
    /// About `budget` cells in tiles of `tile`, and those within `hops` edges. A run of cells along
    /// the layout's curve is a compact tile; one is drawn from each equal stretch of the curve.
    pub fn sample(
        adjacency: &Csr,
        (budget, tile): (usize, usize),
        hops: usize,
        rng: &mut Generator,
    ) -> Self {
        let cells = adjacency.rows();
        if cells <= budget {
            return Self::around(adjacency, (0..cells).collect(), 0);
        }
        let count = budget.div_ceil(tile);
        let draw = |stretch: usize| -> Range<usize> {
            let (start, end) = (stretch * cells / count, (stretch + 1) * cells / count);
            let first = start + subset((end - start).saturating_sub(tile) + 1, 1, rng)[0];
            first..end.min(first + tile)
        };
        Self::around(adjacency, (0..count).flat_map(draw).collect(), hops)
    }

    /// The `core` cells, which ascend, and those within `hops` edges.
    pub fn around(adjacency: &Csr, core: Vec<usize>, hops: usize) -> Self {
        const OUTSIDE: u32 = 0;
        // One more than each cell's position in the patch.
        let mut slots = vec![OUTSIDE; adjacency.rows()];
        core.iter().for_each(|&cell| slots[cell] = 1);
        let (mut cells, mut ring) = (core.clone(), 0..core.len());
        for _ in 0..hops {
            for index in ring.clone() {
                let others = adjacency.row(cells[index]).iter().map(|edge| edge.index());
                cells.extend(
                    others.filter(|&other| std::mem::replace(&mut slots[other], 1) == OUTSIDE),
                );
            }
            ring = ring.end..cells.len();
        }
        cells.sort_unstable();
        cells.iter().zip(1..).for_each(|(&cell, slot)| slots[cell] = slot);
        let mut within = Csr::empty(cells.len());
        for &cell in &cells {
            let others = adjacency.row(cell).iter().map(|edge| slots[edge.index()]);
            within.push_row(
                others
                    .filter(|&slot| slot != OUTSIDE)
                    .map(|slot| Entry::new(slot as usize - 1, 1.0)),
            );
        }
        let core = core.into_iter().map(|cell| slots[cell] as usize - 1).collect();
        Self { cells, core, adjacency: within }
    }
}
