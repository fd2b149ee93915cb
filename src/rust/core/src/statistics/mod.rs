//! Rank statistics of every gene, on sparse data. A gene's zeros are one tie, so only its other
//! values are sorted.

mod by_gene;
pub mod paga;

pub(crate) use by_gene::ByGene;
pub use by_gene::Selection;

use crate::math::order::group_sizes;
use crate::{Progress, Result};
use rayon::prelude::*;

/// A gene in one group, against all other cells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Contrast {
    /// Wilcoxon's statistic, corrected for ties and continuity; 0 for a constant gene.
    pub z: f64,
    /// The chance that a cell of the group has the higher value, with ties as half.
    pub auc: f64,
    /// The group's cells with a value above zero.
    pub detected: f64,
    /// The group's sum of normalised values, not logged.
    pub sum: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Correlation {
    /// Spearman's; 0 for a constant gene.
    pub rho: f64,
    pub detected: f64,
}

/// For each gene, a contrast for each group. `labels` has one for each selected cell, and uses at
/// least two.
pub fn rank_sums(
    selection: Selection,
    labels: &[usize],
    progress: &Progress,
) -> Result<Vec<Vec<Contrast>>> {
    progress.begin("Testing genes")?;
    let (values, sizes) = (ByGene::new(selection, progress)?, group_sizes(labels));
    let cells = labels.len();
    // Narrow labels stay in cache, among millions of cells.
    let labels: Vec<u16> = labels.iter().map(|&label| label as u16).collect();
    let genes = (0..selection.genes.len()).into_par_iter().map_init(Vec::new, |entries, gene| {
        progress.check()?;
        entries.clear();
        values.entries(gene).for_each(|(value, cell)| entries.push((value, labels[cell])));
        let mut contrasts = vec![Contrast::default(); sizes.len()];
        let mut gains = vec![0.0; sizes.len()];
        let ranks = rank(entries, cells, |value, gain, tie| {
            let value = values.unlogged(value);
            for &(_, group) in tie {
                let group = usize::from(group);
                gains[group] += gain;
                contrasts[group].detected += 1.0;
                contrasts[group].sum += value;
            }
        });
        for ((contrast, gain), &size) in contrasts.iter_mut().zip(gains).zip(&sizes) {
            let (inside, all) = (size as f64, cells as f64);
            let (excess, pairs) = (inside * ranks.of_zero + gain, inside * (all - inside));
            contrast.auc = 0.5 + excess / pairs;
            if excess != 0.0 {
                let variance = pairs * ranks.squares / (all * (all - 1.0));
                contrast.z = (excess - 0.5_f64.copysign(excess)) / variance.sqrt();
            }
        }
        Ok(contrasts)
    });
    genes.collect()
}

/// Each gene's rank correlation with `covariate`, which has a finite value for each selected cell.
pub fn correlations(
    selection: Selection,
    covariate: &[f64],
    progress: &Progress,
) -> Result<Vec<Correlation>> {
    progress.begin("Correlating genes")?;
    let (values, cells) = (ByGene::new(selection, progress)?, covariate.len());
    let mut sorted: Vec<(f64, usize)> = covariate.iter().copied().zip(0..).collect();
    sorted.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut centred, mut below) = (vec![0.0; cells], 0);
    for tie in sorted.chunk_by(|a, b| a.0 == b.0) {
        tie.iter().for_each(|&(_, cell)| centred[cell] = centred_rank(below, tie.len(), cells));
        below += tie.len();
    }
    let squares: f64 = centred.iter().map(|rank| rank * rank).sum();

    let genes = (0..selection.genes.len()).into_par_iter().map_init(Vec::new, |entries, gene| {
        progress.check()?;
        entries.clear();
        values.entries(gene).for_each(|(value, cell)| entries.push((value, centred[cell])));
        // The covariate's ranks sum to zero, so the rank that every cell starts from adds nothing.
        let mut products = 0.0;
        let ranks = rank(entries, cells, |_, gain, tie| {
            products += gain * tie.iter().map(|entry| entry.1).sum::<f64>();
        });
        let scale = (ranks.squares * squares).sqrt();
        let rho = if scale > 0.0 { (products / scale).clamp(-1.0, 1.0) } else { 0.0 };
        Ok(Correlation { rho, detected: entries.len() as f64 })
    });
    genes.collect()
}

/// Of a gene's ranks, centred on their mean.
struct Ranks {
    of_zero: f64,
    squares: f64,
}

/// Sorts a gene's positive values, and shows `visit` each tie: its value, how far its rank lies
/// above that of a zero, and its entries.
fn rank<T>(
    entries: &mut [(f64, T)],
    cells: usize,
    mut visit: impl FnMut(f64, f64, &[(f64, T)]),
) -> Ranks {
    // Positive numbers have the order of their bits.
    entries.sort_unstable_by_key(|entry| entry.0.to_bits());
    let mut below = cells - entries.len();
    let of_zero = centred_rank(0, below, cells);
    let mut squares = below as f64 * of_zero * of_zero;
    for tie in entries.chunk_by(|a, b| a.0 == b.0) {
        let rank = centred_rank(below, tie.len(), cells);
        visit(tie[0].0, rank - of_zero, tie);
        squares += tie.len() as f64 * rank * rank;
        below += tie.len();
    }
    Ranks { of_zero, squares }
}

/// The mean rank of `tied` values with `below` smaller ones, less the mean of all ranks.
fn centred_rank(below: usize, tied: usize, cells: usize) -> f64 {
    below as f64 + (tied as f64 - cells as f64) / 2.0
}

#[cfg(test)]
mod tests;
