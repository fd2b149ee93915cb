//! Each group against the other cells of the samples that it lies in.

use super::{Depths, Evidence, GeneSums, Score, Tile};
use crate::math::order::{groups, label_count};
use crate::statistics::{ByGene, Design};
use crate::{Progress, Result};
use rayon::prelude::*;
use std::ops::Range;

/// A marker holds in a sample that on its own shows it with a one-sided p-value under 0.05.
const HOLDS: f64 = 1.645;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GroupScore {
    pub score: Score,
    /// The count that the group would have if it were like the rest of its samples.
    pub expected: f64,
    /// The mean normalised value inside and outside the group. Each sample has one weight on both
    /// sides, so that a difference between samples cancels.
    pub mean_inside: f64,
    pub mean_outside: f64,
    /// The samples that have the gene, the group and other cells; and those of them that on their
    /// own show the gene higher, and lower.
    pub compared_in: u32,
    pub higher_in: u32,
    pub lower_in: u32,
}

/// The cells of one group in one sample.
struct Block {
    group: usize,
    cells: f64,
    depths: Depths,
}

/// The blocks of all samples in turn. A block's tiles are its bins.
struct Blocks {
    all: Vec<Block>,
    of_sample: Vec<Range<usize>>,
    tiles: usize,
    bin_depths: Vec<f64>,
    /// Narrow, to stay in cache among millions of cells.
    bin_of_cell: Vec<u32>,
}

impl Blocks {
    fn new(labels: &[usize], depths: &[f64], design: &Design) -> Self {
        let (mut all, mut of_sample, tiles) = (Vec::new(), Vec::new(), design.tiles_per_sample);
        let (mut bin_of_cell, mut bin_depths) = (vec![0; labels.len()], Vec::new());
        for sample in groups(&design.samples) {
            let (first, mut block_of) = (all.len(), vec![None; label_count(labels)]);
            for cell in sample {
                let block = *block_of[labels[cell]].get_or_insert_with(|| {
                    all.push(Block { group: labels[cell], cells: 0.0, depths: Depths::default() });
                    bin_depths.resize(all.len() * tiles, 0.0);
                    all.len() - 1
                });
                all[block].cells += 1.0;
                all[block].depths.add(depths[cell]);
                bin_of_cell[cell] = (block * tiles + design.tiles[cell]) as u32;
                bin_depths[block * tiles + design.tiles[cell]] += depths[cell];
            }
            of_sample.push(first..all.len());
        }
        Self { all, of_sample, tiles, bin_depths, bin_of_cell }
    }
}

/// One gene's sums, and the evidence that they give for each group.
struct Tally<'a> {
    blocks: &'a Blocks,
    sums: Vec<GeneSums>,
    normalised: Vec<f64>,
    bin_counts: Vec<f64>,
    evidence: Vec<Evidence>,
}

/// For each gene, a score for each group. `labels` has one for each selected cell.
pub fn of_groups(
    values: &ByGene,
    labels: &[usize],
    design: &Design,
    progress: &Progress,
) -> Result<Vec<Vec<GroupScore>>> {
    let (blocks, count) = (Blocks::new(labels, &values.depths, design), label_count(labels));
    let new_tally = || Tally {
        blocks: &blocks,
        sums: vec![GeneSums::default(); blocks.all.len()],
        normalised: vec![0.0; blocks.all.len()],
        bin_counts: vec![0.0; blocks.bin_depths.len()],
        evidence: vec![Evidence::default(); count],
    };
    let genes = (0..values.genes).into_par_iter().map_init(new_tally, |tally, gene| {
        progress.check()?;
        tally.count(values, gene);
        let (mut scores, mut weights) = (vec![GroupScore::default(); count], vec![0.0; count]);
        for sample in &blocks.of_sample {
            tally.add_sample(sample.clone(), &mut scores, &mut weights);
        }
        for ((found, evidence), weight) in scores.iter_mut().zip(&mut tally.evidence).zip(weights) {
            found.score = evidence.take_score();
            found.mean_inside /= f64::max(weight, f64::MIN_POSITIVE);
            found.mean_outside /= f64::max(weight, f64::MIN_POSITIVE);
        }
        Ok(scores)
    });
    genes.collect()
}

impl Tally<'_> {
    fn count(&mut self, values: &ByGene, gene: usize) {
        self.sums.fill(GeneSums::default());
        self.normalised.fill(0.0);
        self.bin_counts.fill(0.0);
        // The number of tiles is a power of two, and a shift is much faster than a division.
        let shift = self.blocks.tiles.ilog2();
        values.entries(gene).for_each(|(value, cell)| {
            let (bin, count) = (self.blocks.bin_of_cell[cell] as usize, values.count(value, cell));
            self.bin_counts[bin] += count;
            self.sums[bin >> shift].add(count, values.depths[cell]);
            self.normalised[bin >> shift] += value;
        });
    }

    fn add_sample(&mut self, sample: Range<usize>, scores: &mut [GroupScore], weights: &mut [f64]) {
        let Blocks { all, tiles, bin_depths, .. } = self.blocks;
        let total = |term: &dyn Fn(usize) -> f64| sample.clone().map(term).sum::<f64>();
        let (count, depth) =
            (total(&|block| self.sums[block].sum), total(&|block| all[block].depths.sum));
        if count == 0.0 {
            return;
        }
        let rate = count / depth;
        let squared_excess =
            |block: usize| self.sums[block].squared_excess(all[block].depths, rate);
        let (squares, cells) = (total(&squared_excess), total(&|block| all[block].cells));
        let normalised = total(&|block| self.normalised[block]);
        let whole_tile = |tile: usize| {
            [&self.bin_counts, bin_depths].map(|bins| total(&|block| bins[block * tiles + tile]))
        };
        let whole_tiles: Vec<[f64; 2]> = (0..*tiles).map(whole_tile).collect();

        for block in sample.clone() {
            let Block { group, cells: inside, depths } = all[block];
            let (found, evidence) = (&mut scores[group], &mut self.evidence[group]);
            // The covariate, centred by depth, is `rest` inside the group and `-share` outside it.
            let (share, rest) = (depths.sum / depth, 1.0 - depths.sum / depth);
            found.expected += share * count;
            if share * rest < 1e-12 {
                continue;
            }
            for (bin, [tile_count, tile_depth]) in (block * tiles..).zip(&whole_tiles) {
                let (own_count, own_depth) = (self.bin_counts[bin], bin_depths[bin]);
                evidence.tiles.push(Tile {
                    excess: own_count - rate * own_depth - share * (tile_count - rate * tile_depth),
                    information: rate
                        * (rest * rest * own_depth + share * share * (tile_depth - own_depth)),
                });
            }
            let own_squares = squared_excess(block);
            let sandwich = rest * rest * own_squares + share * share * (squares - own_squares);
            let pooled = share * rest * squares;
            evidence.sandwich += sandwich;
            evidence.pooled += pooled;
            found.compared_in += 1;
            if squares > 0.0 {
                let z = (self.sums[block].sum - share * count) / sandwich.max(pooled).sqrt();
                found.higher_in += u32::from(z > HOLDS);
                found.lower_in += u32::from(z < -HOLDS);
            }
            // Mantel and Haenszel's weight.
            let weight = inside * (cells - inside) / cells;
            found.mean_inside += weight * self.normalised[block] / inside;
            found.mean_outside += weight * (normalised - self.normalised[block]) / (cells - inside);
            weights[group] += weight;
        }
    }
}
