//! A gene's trend along a number that each cell has.

use super::{Depths, Evidence, GeneSums, Score, Tile};
use crate::statistics::ranks::centred_ranks;
use crate::statistics::{ByGene, Design};
use crate::{Progress, Result};
use rayon::prelude::*;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TrendScore {
    pub score: Score,
    /// Of the gene's share of a cell's counts with the number's rank, within samples. Cells count
    /// by their depth.
    pub correlation: f64,
    /// Pearson's chi-square of the cells about their samples' means.
    pub chi_square: f64,
    pub detected: f64,
}

/// Sums over a sample, as they are and with each cell's terms multiplied by its covariate.
#[derive(Clone, Copy, Default)]
struct Sums<T> {
    plain: T,
    weighted: T,
}

/// `covariate` has a finite value for each selected cell.
pub fn of_trend(
    values: &ByGene,
    covariate: &[f64],
    design: &Design,
    progress: &Progress,
) -> Result<Vec<TrendScore>> {
    let (samples, tiles, depths) = (design.sample_count(), design.tiles_per_sample, &values.depths);
    let tile_of = |cell: usize| design.samples[cell] * tiles + design.tiles[cell];
    let covariate = centred_in_samples(centred_ranks(covariate), depths, design);
    let mut sample_depths = vec![Sums::<Depths>::default(); samples];
    // Each tile's excess and information, for a gene's rate of one.
    let mut unit_tiles = vec![Tile { excess: 0.0, information: 0.0 }; samples * tiles];
    for (cell, (&depth, &along)) in depths.iter().zip(&covariate).enumerate() {
        sample_depths[design.samples[cell]].plain.add(depth);
        sample_depths[design.samples[cell]].weighted.add(along * depth);
        unit_tiles[tile_of(cell)].excess -= along * depth;
        unit_tiles[tile_of(cell)].information += along * along * depth;
    }

    let genes = (0..values.genes).into_par_iter().map(|gene| {
        progress.check()?;
        let mut sums = vec![Sums::<GeneSums>::default(); samples];
        let (mut tile_counts, mut spreads) = (vec![0.0; samples * tiles], vec![0.0; samples]);
        let (mut spread, mut chi_square, mut detected) = (0.0, 0.0, 0.0);
        values.entries(gene).for_each(|(value, cell)| {
            let (count, depth, along) = (values.count(value, cell), depths[cell], covariate[cell]);
            sums[design.samples[cell]].plain.add(count, depth);
            sums[design.samples[cell]].weighted.add(along * count, along * depth);
            tile_counts[tile_of(cell)] += along * count;
            spreads[design.samples[cell]] += count * count / depth;
            detected += 1.0;
        });
        let (mut evidence, mut covariate_spread) = (Evidence::default(), 0.0);
        for sample in (0..samples).filter(|&sample| sums[sample].plain.sum > 0.0) {
            let (own, depths) = (sums[sample], sample_depths[sample]);
            let (rate, mut information) = (own.plain.sum / depths.plain.sum, 0.0);
            for tile in sample * tiles..(sample + 1) * tiles {
                let unit = unit_tiles[tile];
                let excess = tile_counts[tile] + rate * unit.excess;
                evidence.tiles.push(Tile { excess, information: rate * unit.information });
                information += unit.information;
            }
            evidence.sandwich += own.weighted.squared_excess(depths.weighted, rate);
            evidence.pooled +=
                own.plain.squared_excess(depths.plain, rate) * information / depths.plain.sum;
            spread += spreads[sample] - rate * own.plain.sum;
            chi_square += spreads[sample] / rate - own.plain.sum;
            covariate_spread += information;
        }
        let score = evidence.take_score();
        let scale = (spread * covariate_spread).sqrt();
        let correlation = if scale > 0.0 { (score.excess / scale).clamp(-1.0, 1.0) } else { 0.0 };
        Ok(TrendScore { score, correlation, chi_square, detected })
    });
    genes.collect()
}

/// Less each sample's mean, in which cells count by their depth.
fn centred_in_samples(mut ranks: Vec<f64>, depths: &[f64], design: &Design) -> Vec<f64> {
    let mut sums = vec![[0.0; 2]; design.sample_count()];
    for ((rank, depth), &sample) in ranks.iter().zip(depths).zip(&design.samples) {
        sums[sample] = [sums[sample][0] + rank * depth, sums[sample][1] + depth];
    }
    for (rank, &sample) in ranks.iter_mut().zip(&design.samples) {
        // Ranks are halves at the finest, so this only drops the rounding error of a constant.
        let centred = *rank - sums[sample][0] / sums[sample][1];
        *rank = if centred.abs() > 1e-6 { centred } else { 0.0 };
    }
    ranks
}
