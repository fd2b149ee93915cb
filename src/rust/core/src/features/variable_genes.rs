//! The rules for variable genes: scanpy's two, and a spatial one. All keep the genes' order.

use super::Counts;
use super::gene_sums::Moments;
use super::loess::loess;
use crate::math::order::{groups, quantile, sorted};
use crate::math::parallel::{blocks, sum_in_order};
use crate::math::sparse::Csr;
use crate::space::LearningSet;
use crate::{Progress, Result};
use rayon::prelude::*;

/// The spatial rule keeps this many genes even if they show no pattern: in a small panel, genes that
/// tell cell types apart still say what a neighbourhood is made of.
const MIN_SPATIAL_GENES: usize = 100;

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
    let unlogged = |value: f64| if counts.matrix.logged { value.exp_m1() } else { value };
    let moments = counts.moments(genes, progress, |_, value| unlogged(value))?;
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
        let capped = unlogged(value).min(caps[gene]);
        [capped, capped * capped]
    })?;
    let score = |i: usize| {
        let ([sum, squares], mean) = (sums[genes[i]], moments[i].mean);
        (squares - 2.0 * sum * mean + cells * mean * mean) / expected[i]
    };
    Ok(highest(genes, score, wanted))
}

/// Geary's autocorrelation: how much less neighbours differ than any two cells of a batch. Genes
/// within two standard errors of no pattern add only noise, and are left out.
pub(super) fn spatial(
    genes: &[usize],
    values: &Csr,
    cells: &LearningSet,
    wanted: usize,
    progress: &Progress,
) -> Result<Vec<usize>> {
    let (rows, width, adjacency) = (values.rows(), genes.len(), &cells.tiles.adjacency);
    let parts = blocks(rows, rows.div_ceil(16).max(256)).map(|range| {
        let (mut products, mut own) = (vec![0.0; width], vec![0.0; width]);
        for row in range {
            progress.check()?;
            values.row(row).iter().for_each(|entry| own[entry.index()] = entry.value);
            for other in adjacency.row(row).iter().filter(|other| other.index() > row) {
                for entry in values.row(other.index()) {
                    products[entry.index()] += 2.0 * f64::from(entry.value * own[entry.index()]);
                }
            }
            values.row(row).iter().for_each(|entry| own[entry.index()] = 0.0);
        }
        Ok(products)
    });
    let products = sum_in_order(parts.collect::<Result<_>>()?);

    // Each cell counts once for each of its edges.
    let (mut squares, mut by_chance) = (vec![0.0; width], vec![0.0; width]);
    for batch in groups(&cells.batches) {
        let (mut sums, mut edges) = (vec![0.0; width], 0.0);
        for row in batch {
            let degree = adjacency.row(row).len() as f64;
            edges += degree;
            for entry in values.row(row) {
                sums[entry.index()] += degree * f64::from(entry.value);
                squares[entry.index()] += degree * f64::from(entry.value).powi(2);
            }
        }
        by_chance.iter_mut().zip(sums).for_each(|(all, sum)| *all += sum * sum / edges.max(1.0));
    }
    let score = |i: usize| (products[i] - by_chance[i]) / (squares[i] - by_chance[i]).max(1e-6);
    let standard_error = (2.0 / adjacency.entries.len() as f64).sqrt();
    let clear = (0..width).filter(|&i| score(i) > 2.0 * standard_error).count();
    Ok(highest(genes, score, wanted.min(clear.max(MIN_SPATIAL_GENES))))
}

fn highest(genes: &[usize], score: impl Fn(usize) -> f64, wanted: usize) -> Vec<usize> {
    let mut ranked: Vec<usize> = (0..genes.len()).collect();
    ranked.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
    ranked.truncate(wanted);
    ranked.sort_unstable();
    ranked.into_iter().map(|i| genes[i]).collect()
}
