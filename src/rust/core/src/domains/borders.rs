//! Redraws the borders of domains from unsmoothed cell states, which smoothing has blurred.

use super::mixture::exponentiate;
use super::states::{self, BOOKS};
use crate::math::dense::matrix;
use crate::math::distance::point;
use crate::math::order::{label_count, largest};
use crate::math::parallel::{LANES, add_scaled, block_rows, build_rows, runs, runs_mut};
use crate::math::sparse::Csr;
use crate::{Progress, Result};
use ndarray::{Array2, Axis, aview1};
use rayon::prelude::*;

/// A border moves about one edge in two rounds, so this undoes the blur of the widest smoothing.
const ROUNDS: usize = 12;
/// The log-odds of a domain that holds all of a cell's neighbours, against one that holds none.
/// Tuned on labelled sections: with less, domains are speckled, and with more, thin ones shrink.
const PULL: f32 = 5.0;
/// Cells of average state that are added to each domain, so that no state is impossible in it.
const PRIOR_CELLS: f64 = 5.0;

pub(super) struct Redrawn {
    pub labels: Vec<usize>,
    /// Of each cell's own domain.
    pub probabilities: Vec<f32>,
}

/// Damped mean-field steps of a Potts model, in the layout's order. No domain is lost.
pub(super) fn redraw(
    labels: &[usize],
    states: &[u32],
    adjacency: &Csr,
    progress: &Progress,
) -> Result<Redrawn> {
    // The domains that pad a row have no cells.
    let shape @ (cells, domains) = (labels.len(), label_count(labels).next_multiple_of(LANES));
    let mut beliefs = Array2::zeros(shape);
    labels.iter().enumerate().for_each(|(cell, &label)| beliefs[[cell, label]] = 1.0);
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
                    for row in states::rows(states[cell]) {
                        add_scaled(runs_mut(scores), 1.0, runs(point(evidence.view(), row)));
                    }
                    let edges = adjacency.row(cell);
                    for edge in edges {
                        let theirs = runs(point(beliefs.view(), edge.index()));
                        add_scaled(runs_mut(scores), PULL / edges.len() as f32, theirs);
                    }
                    let top = scores.iter().copied().fold(f32::MIN, f32::max);
                    scores.iter_mut().for_each(|score| *score -= top);
                }
                exponentiate(out);
                for (cell, odds) in range.zip(out.chunks_exact_mut(domains)) {
                    let scale = aview1(odds).sum().recip();
                    let before = point(beliefs.view(), cell);
                    odds.iter_mut()
                        .zip(before)
                        .for_each(|(odds, before)| *odds = (*odds * scale + before) / 2.0);
                }
            },
        );
        beliefs = matrix(shape, next);
    }
    let mut redrawn: Vec<usize> =
        (0..cells).into_par_iter().map(|cell| largest(point(beliefs.view(), cell))).collect();
    restore_lost(&mut redrawn, labels);
    let probabilities =
        redrawn.iter().enumerate().map(|(cell, &domain)| beliefs[[cell, domain]]).collect();
    Ok(Redrawn { labels: redrawn, probabilities })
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{bands, grid, uniform};

    /// Tissue of 30 columns, whose cells in `stripe` have states of their own.
    fn redrawn_stripe(stripe: impl Fn(usize) -> bool, drawn: impl Fn(usize) -> bool) -> Vec<usize> {
        let (tissue, progress) = (grid(30), Progress::default());
        let columns = bands(&tissue, 30);
        let mut scores = uniform((900, 4), 1);
        (0..900).for_each(|cell| scores[[cell, 0]] += 5.0 * f32::from(stripe(columns[cell])));
        let states = states::of(scores.view(), 1, &progress).unwrap();
        let labels: Vec<usize> = columns.iter().map(|&column| drawn(column).into()).collect();
        let redrawn = redraw(&labels, &states, &tissue.adjacency, &progress).unwrap();
        assert!(redrawn.probabilities.iter().all(|share| (0.0..=1.0).contains(share)));
        let mut sizes = vec![0; 30];
        (0..900).for_each(|cell| sizes[columns[cell]] += redrawn.labels[cell]);
        sizes
    }

    #[test]
    fn a_blurred_stripe_gets_its_own_width_back() {
        let is_stripe = |column| (13..17).contains(&column);
        let sizes = redrawn_stripe(is_stripe, |column| (12..18).contains(&column));
        let wrong: usize =
            (0..30).map(|column| sizes[column].abs_diff(30 * usize::from(is_stripe(column)))).sum();
        assert!(wrong < 10, "{wrong} of the 60 wrong cells are left");
    }

    #[test]
    fn a_border_between_like_cells_stays_where_it_is() {
        let sizes = redrawn_stripe(|_| false, |column| column >= 15);
        assert!(sizes[..14].iter().all(|&size| size == 0));
        assert!(sizes[16..].iter().all(|&size| size == 30));
    }

    #[test]
    fn restoring_one_domain_never_loses_another() {
        // Domain 2 takes back the only cell of domain 1, which must then get its own back.
        let mut labels = [0, 0, 1];
        restore_lost(&mut labels, &[0, 1, 2]);
        assert_eq!(labels, [0, 1, 2]);
    }
}
