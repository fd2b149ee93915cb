//! The genes with a spatial pattern, by Geary's autocorrelation.

use super::variable_genes::highest;
use super::{Counts, FeatureSettings, Normaliser};
use crate::math::order::groups;
use crate::math::parallel::{blocks, sum_in_order};
use crate::math::residuals::Residuals;
use crate::math::sparse::Csr;
use crate::space::LearningSet;
use crate::{Progress, Result};
use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;

/// This many genes are kept even if they show no pattern: in a small panel, genes that tell cell
/// types apart still say what a neighbourhood is made of.
const MIN_GENES: usize = 100;

/// Columns of the `values`, ascending. Genes within two standard errors of no pattern add only noise,
/// and are left out.
pub(super) fn choose(
    values: &Residuals,
    cells: &LearningSet,
    wanted: usize,
    progress: &Progress,
) -> Result<Vec<usize>> {
    let adjacency = &cells.tiles.adjacency;
    let scores = autocorrelations(values, adjacency, &cells.batches, progress)?;
    let standard_error = (2.0 / adjacency.entries.len() as f64).sqrt();
    let clear = scores.iter().filter(|&&score| score > 2.0 * standard_error).count();
    Ok(highest(
        &Vec::from_iter(0..scores.len()),
        |gene| scores[gene],
        wanted.min(clear.max(MIN_GENES)),
    ))
}

pub struct Pattern {
    /// One less Geary's C, by which a fit ranks the genes.
    pub statistic: f64,
    /// In standard errors.
    pub evidence: f64,
    /// The share of the cells that have the gene.
    pub detected: f64,
}

/// Of every gene. `counts` are those of the `cells`.
pub(crate) fn patterns(
    counts: Counts,
    cells: &LearningSet,
    settings: &FeatureSettings,
    progress: &Progress,
) -> Result<Vec<Pattern>> {
    let (genes, adjacency) = (Vec::from_iter(0..counts.matrix.genes), &cells.tiles.adjacency);
    let (.., values) = Normaliser::learn(counts, cells, Some(&genes), settings, progress)?;
    progress.begin("Testing genes")?;
    let statistics = autocorrelations(&values, adjacency, &cells.batches, progress)?;
    let evidence =
        super::patterns::evidence(counts, adjacency, &cells.layout.sample_ranges(), progress)?;
    let detections = counts.gene_sums(progress, |_, _, _| [1.0])?;
    let pattern = |gene: usize| Pattern {
        statistic: statistics[gene],
        evidence: evidence[gene],
        detected: detections[gene][0] / counts.cells() as f64,
    };
    Ok(genes.into_iter().map(pattern).collect())
}

/// One less Geary's C: how much less neighbours differ than any two cells of a batch. Each cell
/// counts once for each of its edges.
fn autocorrelations(
    data: &Residuals,
    adjacency: &Csr,
    batches: &[usize],
    progress: &Progress,
) -> Result<Array1<f64>> {
    let Residuals { values, weights, baselines } = data;
    let degrees: Array1<f32> = adjacency.iter().map(|edges| edges.len() as f32).collect();
    let own_weights = weights * &degrees.view().insert_axis(Axis(1));
    let mut near_weights = Array2::zeros(weights.dim());
    for (mut near, edges) in near_weights.rows_mut().into_iter().zip(adjacency.iter()) {
        edges.iter().for_each(|edge| near += &weights.row(edge.index()));
    }
    // (x - b)(y - c) = xy - xc - by + bc. Only the last term involves the zeros.
    let of_baselines = |blends: &Array2<f32>| {
        (weights.t().dot(blends).dot(baselines) * baselines).sum_axis(Axis(0)).mapv(f64::from)
    };
    let [products, squares] = sparse_terms(data, adjacency, &near_weights, progress)?;
    let products = products + of_baselines(&near_weights);
    let squares = squares + of_baselines(&own_weights);

    let mut by_chance = Array1::<f64>::zeros(values.columns);
    for batch in groups(batches) {
        let blend = own_weights.select(Axis(0), &batch).sum_axis(Axis(0));
        let mut sums = blend.dot(baselines).mapv(|sum| -f64::from(sum)).to_vec();
        let mut edges = 0.0;
        for cell in batch {
            let degree = f64::from(degrees[cell]);
            edges += degree;
            for entry in values.row(cell) {
                sums[entry.index()] += degree * f64::from(entry.value);
            }
        }
        by_chance += &(Array1::from(sums).pow2() / edges.max(1.0));
    }
    Ok((products - &by_chance) / (squares - by_chance).mapv(|spread| spread.max(1e-6)))
}

/// For each gene, the terms with a stored value in its sums of products along edges, and of squares.
fn sparse_terms(
    data: &Residuals,
    adjacency: &Csr,
    near_weights: &Array2<f32>,
    progress: &Progress,
) -> Result<[Array1<f64>; 2]> {
    let (values, genes) = (&data.values, data.values.columns);
    let parts = blocks(values.rows(), values.rows().div_ceil(16).max(256)).map(|cells| {
        let (mut sums, mut own) = (vec![0.0; 2 * genes], vec![0.0; genes]);
        let (products, squares) = sums.split_at_mut(genes);
        for cell in cells {
            progress.check()?;
            let (entries, edges) = (values.row(cell), adjacency.row(cell));
            let degree = edges.len() as f32;
            for entry in entries {
                own[entry.index()] = entry.value;
                squares[entry.index()] += f64::from(degree * entry.value * entry.value);
            }
            for other in edges.iter().filter(|other| other.index() > cell) {
                for entry in values.row(other.index()) {
                    products[entry.index()] += 2.0 * f64::from(entry.value * own[entry.index()]);
                }
            }
            entries.iter().for_each(|entry| own[entry.index()] = 0.0);
            for (depth, baseline) in data.baselines.rows().into_iter().enumerate() {
                let baseline = baseline.to_slice().expect("row-major");
                let subtract = |sums: &mut [f64], weight: f32| {
                    for entry in entries.iter().take_while(|_| weight > 0.0) {
                        let term = 2.0 * weight * entry.value * baseline[entry.index()];
                        sums[entry.index()] -= f64::from(term);
                    }
                };
                subtract(products, near_weights[[cell, depth]]);
                subtract(squares, degree * data.weights[[cell, depth]]);
            }
        }
        Ok(sums)
    });
    let mut products = sum_in_order(parts.collect::<Result<_>>()?);
    let squares = products.split_off(genes);
    Ok([products.into(), squares.into()])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::sparse::Entry;
    use crate::testing::{grids, uniform};

    #[test]
    fn the_sparse_sums_give_gearys_statistic_of_the_dense_residuals() {
        let (tissue, progress, dense) = (grids(7, 2), Progress::default(), uniform((98, 5), 1));
        let values = Csr::from_rows(dense.dim(), &progress, |cell, entries| {
            let kept = (0..5).filter(|&gene| dense[[cell, gene]] > 0.0);
            entries.extend(kept.map(|gene| Entry::new(gene, dense[[cell, gene]])));
        });
        let (weights, baselines) = (uniform((98, 3), 2).abs(), uniform((3, 5), 3));
        let data = Residuals { values: values.unwrap(), weights, baselines };
        let found = autocorrelations(&data, &tissue.adjacency, &tissue.batches, &progress).unwrap();
        let edges = tissue.adjacency.to_dense();
        let degrees = edges.sum_axis(Axis(1));
        for (gene, found) in data.to_dense().columns().into_iter().zip(found) {
            let (mut apart, mut by_chance) = (0.0, 0.0);
            for ((a, b), edge) in edges.indexed_iter().filter(|((a, b), _)| a / 49 == b / 49) {
                let square = (gene[a] - gene[b]).powi(2);
                apart += edge * square;
                by_chance += degrees[a] * degrees[b] / (degrees.sum() / 2.0) * square;
            }
            assert!((found - f64::from(1.0 - apart / by_chance)).abs() < 1e-4);
        }
    }
}
