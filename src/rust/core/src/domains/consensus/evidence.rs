//! The evidence for each number of domains.

use super::member::{Member, Subsample};
use crate::math::order::largest;
use crate::{Progress, Result};
use rayon::prelude::*;

/// The most domains that are chosen without being asked for. The time grows with it.
const MAX_CHOSEN: usize = 30;
/// A component needs about this many cells to be more than noise.
const CELLS_PER_COMPONENT: usize = 15;
/// Mixtures whose curves are averaged: an eighth of the consensus, so that choosing costs little.
const MIXTURES: usize = 8;
/// What multiplying the number of domains by e must gain, as a share of the most that any number
/// gains. Tuned on labelled sections; raising it gives fewer domains.
const PARSIMONY: f64 = 0.19;

/// For 1, 2, ... domains: the gain over one domain as a share of the largest, less the cost of
/// their number.
pub(super) fn score_numbers(cells: &Subsample, progress: &Progress) -> Result<Vec<f64>> {
    let most = (cells.rows.nrows() / CELLS_PER_COMPONENT).clamp(2, MAX_CHOSEN);
    let members = (0..MIXTURES)
        .into_par_iter()
        .map(|index| Member::learn(cells, index, most..=most, 1, progress));
    let mut gains = vec![0.0; most];
    for member in members.collect::<Result<Vec<_>>>()? {
        // Undoing the last merge gives two domains, undoing the one before it three, and so on.
        let mut gain = 0.0;
        for (mean, merge) in gains[1..].iter_mut().zip(member.merged.merges.iter().rev()) {
            gain -= merge.gain;
            *mean += gain / MIXTURES as f64;
        }
    }
    let top = gains[largest(&gains)].max(0.01);
    let score = |(gain, count): (&f64, i32)| gain / top - PARSIMONY * f64::from(count).ln();
    Ok(gains.iter().zip(1..).map(score).collect())
}
