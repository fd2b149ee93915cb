//! Tiles of tissue with their borders, for work that need not see every cell at once.

use super::{Layout, Tissue};
use crate::math::order::pick;
use crate::math::random::{Generator, Purpose, stream, subset};
use crate::math::sparse::{Csr, Entry};
use crate::{Error, Result};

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
    /// stretch of a sample's curve. Every sample has a tile, if a smaller one, and the `wanted`
    /// cells are added. A tissue within the budget is taken whole.
    pub fn sample(
        tissue: &Tissue,
        tiling: Tiling,
        wanted: Vec<usize>,
        rng: &mut Generator,
    ) -> Self {
        let Tiling { budget, cells_per_tile, border } = tiling;
        let (cells, samples) = (tissue.adjacency.rows(), tissue.layout.sample_ranges());
        if cells <= budget {
            return Self::around(&tissue.adjacency, (0..cells).collect(), 0);
        }
        let mut core = wanted;
        for sample in &samples {
            // Half of the budget goes by size, and half to all samples alike.
            let share = (budget * sample.len() / cells + budget / samples.len()).div_ceil(2);
            let count = share.min(sample.len()).div_ceil(cells_per_tile);
            let tile = share.div_ceil(count);
            for stretch in 0..count {
                let [start, end] =
                    [stretch, stretch + 1].map(|part| sample.start + part * sample.len() / count);
                let first = start + subset((end - start).saturating_sub(tile) + 1, 1, rng)[0];
                core.extend(first..end.min(first + tile));
            }
        }
        core.sort_unstable();
        core.dedup();
        Self::around(&tissue.adjacency, core, border)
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
    /// The most cells that the user allows to be learnt from.
    pub budget: usize,
}

impl LearningSet {
    /// About 16 cells across, so that most of a tile's cells are not on its rim.
    const CELLS_PER_TILE: usize = 256;
    /// The cells that are taken around an unusual place.
    pub const CELLS_PER_PLACE: usize = 64;
    /// SpaceFlow's networks read a cell's neighbours, and theirs.
    const BORDER: usize = 2;

    /// The `unusual` places in the layout are taken besides the budget.
    pub fn draw(tissue: &Tissue, budget: usize, unusual: &[usize], seed: i32) -> Self {
        let (reach, cells) = (Self::CELLS_PER_PLACE / 2, tissue.adjacency.rows());
        let around =
            unusual.iter().flat_map(|place| place.saturating_sub(reach)..cells.min(place + reach));
        let tiling = Tiling { budget, cells_per_tile: Self::CELLS_PER_TILE, border: Self::BORDER };
        let tiles =
            Tiles::sample(tissue, tiling, around.collect(), &mut stream(seed, Purpose::Tiles, 0));
        Self::of(tissue, tiles, budget)
    }

    /// Of one region only. Its rim is left out if enough remains, since cells there are often part
    /// of the next region, and would pass for structure within this one.
    pub fn within(tissue: &Tissue, is_inside: &[bool], budget: usize) -> Result<Self> {
        let region: Vec<usize> = (0..is_inside.len()).filter(|&cell| is_inside[cell]).collect();
        let is_interior =
            |&cell: &usize| tissue.adjacency.row(cell).iter().all(|edge| is_inside[edge.index()]);
        let interior: Vec<usize> = region.iter().copied().filter(is_interior).collect();
        let cells = if 2 * interior.len() >= region.len() { interior } else { region };
        let tiles = cells.chunks(Self::CELLS_PER_TILE).step_by(cells.len().div_ceil(budget).max(1));
        let tiles = Tiles::around(&tissue.adjacency, tiles.flatten().copied().collect(), 0);
        if tiles.adjacency.entries.is_empty() {
            return Err(Error::input(
                "No two cells of the domain are neighbours.",
                "Choose a larger domain.",
            ));
        }
        Ok(Self::of(tissue, tiles, budget))
    }

    /// Every so many of the tiles, which hold at least `cells`. Their cells are numbered as here.
    pub fn thinned(&self, cells: usize) -> Self {
        let Tiles { core, adjacency, .. } = &self.tiles;
        let kept = core.chunks(Self::CELLS_PER_TILE).step_by((core.len() / cells).max(1));
        let tiles = Tiles::around(adjacency, kept.flatten().copied().collect(), Self::BORDER);
        let (layout, batches) =
            (self.layout.select(&tiles.cells), pick(&self.batches, &tiles.cells));
        Self { tiles, layout, batches, budget: cells }
    }

    fn of(tissue: &Tissue, tiles: Tiles, budget: usize) -> Self {
        Self {
            layout: tissue.layout.select(&tiles.cells),
            batches: pick(&tissue.batches, &tiles.cells),
            tiles,
            budget,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::order::group_sizes;
    use crate::testing::grids;

    #[test]
    fn every_core_of_a_microarray_is_learnt_from() {
        // Whole tiles would reach only 8 of the 40 cores.
        let cells = LearningSet::draw(&grids(20, 40), 2000, &[], 1);
        assert_eq!(group_sizes(&pick(&cells.batches, &cells.tiles.core)), [50; 40]);
    }
}
