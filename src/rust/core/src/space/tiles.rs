//! Tiles of tissue with their borders, for work that need not see every cell at once.

use super::{Layout, Tissue};
use crate::math::order::pick;
use crate::math::random::{Generator, Purpose, stream, subset};
use crate::math::sparse::{Csr, Entry};
use std::ops::Range;

/// How many cells to sample, and in what pieces.
#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    /// Cells in all tiles together, without their borders.
    pub budget: usize,
    pub cells_per_tile: usize,
    /// The width of a tile's border, in edges.
    pub border: usize,
}

/// Some cells of a tissue, with those around them.
pub(crate) struct Tiles {
    /// In the layout's order.
    pub cells: Vec<usize>,
    /// The positions in `cells` of the tiles' own cells; the others are the border.
    pub core: Vec<usize>,
    /// Among `cells`.
    pub adjacency: Csr,
}

impl Tiles {
    /// A run of cells along the layout's curve is a compact tile; one is drawn from each equal
    /// stretch of the curve. A tissue within the budget is taken whole.
    pub fn sample(adjacency: &Csr, tiling: Tiling, rng: &mut Generator) -> Self {
        let Tiling { budget, cells_per_tile: tile, border } = tiling;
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
        Self::around(adjacency, (0..count).flat_map(draw).collect(), border)
    }

    /// The `core` cells, which ascend, and those within `hops` edges.
    pub fn around(adjacency: &Csr, core: Vec<usize>, hops: usize) -> Self {
        const OUTSIDE: u32 = 0;
        // One more than each cell's position in `cells`.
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

/// The tiles that the genes, their components and the network are learnt from.
pub(crate) struct LearningSet {
    pub tiles: Tiles,
    /// Of the tiles' cells, as are the `batches`.
    pub layout: Layout,
    pub batches: Vec<usize>,
}

impl LearningSet {
    /// About 16 cells across, so that most of a tile's cells are not on its rim.
    const CELLS_PER_TILE: usize = 256;
    /// SpaceFlow's networks read a cell's neighbours, and theirs.
    const BORDER: usize = 2;

    pub fn draw(tissue: &Tissue, budget: usize, seed: i32) -> Self {
        let tiling = Tiling { budget, cells_per_tile: Self::CELLS_PER_TILE, border: Self::BORDER };
        let tiles = Tiles::sample(&tissue.adjacency, tiling, &mut stream(seed, Purpose::Tiles, 0));
        Self {
            layout: tissue.layout.select(&tiles.cells),
            batches: pick(&tissue.batches, &tiles.cells),
            tiles,
        }
    }
}
