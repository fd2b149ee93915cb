//! Wilcoxon's and Spearman's statistics. A gene's zeros are one tie, so only its other values are
//! sorted.

use super::{ByGene, Design};
use crate::math::order::{group_sizes, label_count};
use crate::{Progress, Result};
use ndarray::{Array2, Axis, aview1};
use rayon::prelude::*;

/// A gene in one group, against all other cells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Contrast {
    /// Wilcoxon's statistic, corrected for ties and continuity; 0 for a constant gene.
    pub z: f64,
    /// The chance that a cell of the group has the higher value, with ties as half.
    pub auc: f64,
    /// The group's cells in which the gene was measured, and those with a value above zero.
    pub measured: f64,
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
    values: &ByGene,
    labels: &[usize],
    design: &Design,
    progress: &Progress,
) -> Result<Vec<Vec<Contrast>>> {
    let all_sizes = group_sizes(labels);
    let mut sample_sizes = vec![vec![0; label_count(labels)]; design.sample_count()];
    labels
        .iter()
        .zip(&design.samples)
        .for_each(|(&label, &sample)| sample_sizes[sample][label] += 1);
    // Narrow labels stay in cache, among millions of cells.
    let labels: Vec<u16> = labels.iter().map(|&label| label as u16).collect();
    let genes = (0..values.genes).into_par_iter().map_init(Vec::new, |entries, gene| {
        progress.check()?;
        let mut sizes = all_sizes.clone();
        for &sample in &design.unmeasured[gene] {
            sizes.iter_mut().zip(&sample_sizes[sample]).for_each(|(size, lost)| *size -= lost);
        }
        let cells: usize = sizes.iter().sum();
        entries.clear();
        values.entries(gene).for_each(|(value, cell)| entries.push((value, labels[cell])));
        let mut contrasts = vec![Contrast::default(); sizes.len()];
        let mut gains = vec![0.0; sizes.len()];
        let ranks = rank(entries, cells, |value, gain, tie| {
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
            contrast.measured = inside;
            contrast.auc = 0.5 + excess / pairs.max(1.0);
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
/// The covariate is ranked once, among all those cells.
pub fn correlations(
    values: &ByGene,
    covariate: &[f64],
    design: &Design,
    progress: &Progress,
) -> Result<Vec<Correlation>> {
    let centred = centred_ranks(covariate);
    // For each sample, its cells, and the sum of their ranks and of their squares.
    let mut moments = Array2::<f64>::zeros((design.sample_count(), 3));
    for (&rank, &sample) in centred.iter().zip(&design.samples) {
        moments.row_mut(sample).scaled_add(1.0, &aview1(&[1.0, rank, rank * rank]));
    }
    let all = moments.sum_axis(Axis(0));

    let genes = (0..values.genes).into_par_iter().map_init(Vec::new, |entries, gene| {
        progress.check()?;
        let measured = &all - moments.select(Axis(0), &design.unmeasured[gene]).sum_axis(Axis(0));
        let (cells, mean) = (measured[0], measured[1] / measured[0]);
        entries.clear();
        values.entries(gene).for_each(|(value, cell)| entries.push((value, centred[cell] - mean)));
        // The covariate's ranks sum to zero, so the rank that every cell starts from adds nothing.
        let mut products = 0.0;
        let ranks = rank(entries, cells as usize, |_, gain, tie| {
            products += gain * tie.iter().map(|entry| entry.1).sum::<f64>();
        });
        let scale = (ranks.squares * (measured[2] - cells * mean * mean)).sqrt();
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

pub(super) fn centred_ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    sorted.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut centred, mut below) = (vec![0.0; values.len()], 0);
    for tie in sorted.chunk_by(|a, b| a.0 == b.0) {
        let rank = centred_rank(below, tie.len(), values.len());
        tie.iter().for_each(|&(_, cell)| centred[cell] = rank);
        below += tie.len();
    }
    centred
}
