//! Redraws the borders of domains from unsmoothed cell states, which smoothing has blurred.

use super::mixture::exponentiate;
use super::states::{self, BOOKS};
use crate::dense::matrix;
use crate::distance::point;
use crate::order::{label_count, largest};
use crate::parallel::{block_rows, build_rows};
use crate::sparse::Csr;
use crate::{Progress, Result};
use ndarray::{Array2, Axis};

const ROUNDS: usize = 12;
/// The log-odds of a domain that holds all of a cell's neighbours, against one that holds none.
const PULL: f32 = 5.0;
/// Cells of average state that are added to each domain.
const PRIOR_CELLS: f64 = 5.0;

/// Damped mean-field steps of a Potts model. Gives each cell's domain and its probability.
/// No domain is lost.
pub(crate) fn redraw(
    labels: &[usize],
    states: &[u32],
    adjacency: &Csr,
    progress: &Progress,
) -> Result<(Vec<usize>, Vec<f32>)> {
    let shape @ (cells, domains) = (labels.len(), label_count(labels));
    let mut beliefs =
        Array2::from_shape_fn(shape, |(cell, domain)| f32::from(labels[cell] == domain));
    for _ in 0..ROUNDS {
        progress.check()?;
        let counts = states::table(states, beliefs.view());
        let usual = counts.sum_axis(Axis(1)).insert_axis(Axis(1)) * (PRIOR_CELLS / cells as f64);
        let sizes = counts.sum_axis(Axis(0)) / BOOKS as f64;
        let mut evidence = ((counts + usual) / (&sizes + PRIOR_CELLS))
            .mapv(|share| share.ln() as f32 / BOOKS as f32);
        // A domain that no cell has must not gain any.
        (0..domains)
            .filter(|&domain| sizes[domain] < 1e-3)
            .for_each(|domain| evidence.column_mut(domain).fill(-1e3));
        let (next, _) = build_rows(
            shape,
            block_rows(domains),
            #[inline(always)]
            |range, out| {
                for (cell, scores) in range.clone().zip(out.chunks_exact_mut(domains)) {
                    let mut add = |weight: f32, terms: &[f32]| {
                        scores
                            .iter_mut()
                            .zip(terms)
                            .for_each(|(score, term)| *score += weight * term);
                    };
                    states::rows(states[cell])
                        .for_each(|row| add(1.0, point(evidence.view(), row)));
                    let edges = adjacency.row(cell);
                    edges.iter().for_each(|edge| {
                        add(PULL / edges.len() as f32, point(beliefs.view(), edge.index()))
                    });
                    let top = scores[largest(scores)];
                    scores.iter_mut().for_each(|score| *score -= top);
                }
                exponentiate(out);
                for (cell, odds) in range.zip(out.chunks_exact_mut(domains)) {
                    let sum: f32 = odds.iter().sum();
                    let before = point(beliefs.view(), cell);
                    odds.iter_mut()
                        .zip(before)
                        .for_each(|(odds, before)| *odds = (*odds / sum + before) / 2.0);
                }
            },
        );
        beliefs = matrix(shape, next);
    }
    let mut redrawn: Vec<usize> =
        (0..cells).map(|cell| largest(point(beliefs.view(), cell))).collect();
    restore_lost(&mut redrawn, labels);
    let probabilities =
        redrawn.iter().enumerate().map(|(cell, &domain)| beliefs[[cell, domain]]).collect();
    Ok((redrawn, probabilities))
}

/// Gives a label of `before` that `labels` lack its cells back, until none is lacking.
pub(super) fn restore_lost(labels: &mut [usize], before: &[usize]) {
    let count = label_count(before).max(label_count(labels));
    loop {
        let (mut is_used, mut has_changed) = (vec![false; count], false);
        labels.iter().for_each(|&label| is_used[label] = true);
        for (label, &before) in
            labels.iter_mut().zip(before).filter(|(_, before)| !is_used[**before])
        {
            (*label, has_changed) = (before, true);
        }
        if !has_changed {
            return;
        }
    }
}
