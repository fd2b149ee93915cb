//! scanpy's two rules for variable genes. Both keep the genes' order.

use super::Counts;
use super::gene_sums::Moments;
use super::loess::loess;
use crate::math::order::{quantile, sorted};
use crate::{Progress, Result};

/// Dispersion, standardised by the median and MAD of genes with a similar mean. Ties are all kept.
pub(super) fn cell_ranger(genes: &[usize], moments: &[Moments], wanted: usize) -> Vec<usize> {
    let means = sorted(moments.iter().map(|gene| gene.mean));
    let edges: Vec<f64> = (2..=20).map(|step| quantile(&means, f64::from(step) / 20.0)).collect();
    let bin_of = |gene: &Moments| edges.partition_point(|&edge| edge < gene.mean);
    let dispersion = |gene: &Moments| gene.variance / gene.mean.max(1e-12);

    let mut scores = vec![f64::NEG_INFINITY; genes.len()];
    for bin in 0..=edges.len() {
        let members: Vec<usize> =
            (0..genes.len()).filter(|&i| bin_of(&moments[i]) == bin).collect();
        if members.is_empty() {
            continue;
        }
        let values = sorted(members.iter().map(|&i| dispersion(&moments[i])));
        let median = quantile(&values, 0.5);
        let mad = quantile(&sorted(values.iter().map(|value| (value - median).abs())), 0.5);
        for i in members {
            // `max` turns the NaN of a bin without spread into the lowest score.
            scores[i] = ((dispersion(&moments[i]) - median) / mad).max(f64::NEG_INFINITY);
        }
    }
    let cut_off = sorted(scores.iter().copied())[genes.len() - wanted];
    (0..genes.len()).filter(|&i| scores[i] >= cut_off).map(|i| genes[i]).collect()
}

/// Variance of counts that are standardised by the trend of variance on mean, and capped.
pub(super) fn seurat_v3(
    counts: Counts,
    genes: &[usize],
    wanted: usize,
    progress: &Progress,
) -> Result<Vec<usize>> {
    let moments = counts.moments(genes, progress, |_, value| value)?;
    let varying: Vec<usize> = (0..genes.len()).filter(|&i| moments[i].variance > 0.0).collect();
    let logs = |&i: &usize| (moments[i].mean.log10(), moments[i].variance.log10());
    let mut expected = vec![1.0; genes.len()];
    for (&i, fit) in varying.iter().zip(loess(&varying.iter().map(logs).collect::<Vec<_>>(), 0.3)) {
        expected[i] = 10_f64.powf(fit);
    }

    let cells = counts.cells() as f64;
    let mut caps = vec![0.0; counts.matrix.genes];
    for (i, &gene) in genes.iter().enumerate() {
        caps[gene] = moments[i].mean + (expected[i] * cells).sqrt();
    }
    let sums = counts.gene_sums(progress, |_, gene, value| {
        let capped = value.min(caps[gene]);
        [capped, capped * capped]
    })?;
    let score = |i: usize| {
        let ([sum, squares], mean) = (sums[genes[i]], moments[i].mean);
        (squares - 2.0 * sum * mean + cells * mean * mean) / expected[i]
    };
    Ok(highest(genes, score, wanted))
}

pub(super) fn highest(genes: &[usize], score: impl Fn(usize) -> f64, wanted: usize) -> Vec<usize> {
    let mut ranked: Vec<usize> = (0..genes.len()).collect();
    ranked.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
    ranked.truncate(wanted);
    ranked.sort_unstable();
    ranked.into_iter().map(|i| genes[i]).collect()
}
