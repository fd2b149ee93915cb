//! The evidence for each number of domains.

use super::member::{DIMS, Member, Subsample};
use crate::domains::mixture::Mixture;
use crate::math::order::{largest, median};
use crate::math::sparse::{Csr, Entry};
use crate::{Progress, Result};
use ndarray::Array2;
use rayon::prelude::*;

/// The components of the mixtures, at first and then where that is too few. The time grows with them.
const COMPONENTS: [usize; 3] = [30, 80, 160];
/// A component needs about this many cells to be more than noise.
const CELLS_PER_COMPONENT: usize = 15;
/// Mixtures whose curves are averaged: an eighth of the consensus, so that choosing costs little.
const MIXTURES: usize = 8;
/// What multiplying the number of domains by e must gain, as a share of the most that any number
/// gains. Tuned on labelled sections; raising it gives fewer domains.
const PARSIMONY: f64 = 0.19;
/// That share is taken of at least this many nats a cell. In a faint or small tissue, noise would
/// otherwise be a large share of all there is to gain.
const MIN_GAIN: f64 = 0.5;
/// What any split gains by chance, in nats over all cells: about half the codes of a state.
const CHANCE_GAIN: f64 = 8.0;

/// Components this many deviations apart have no cells between them. Smoothed noise forms patches
/// that lie nearly as far apart.
const DISTINCT: f32 = 11.0;
/// Small components lie further apart by chance: by about this over their number of cells.
const OVERFITTING: f32 = 170.0;
/// A rim lies on the way between two kinds: the detour through it is less than this much longer.
const DETOUR: f32 = 1.2;

pub(super) struct Evidence {
    /// For 1, 2, ... domains: the gain over one domain as a share of the largest, less the cost of
    /// their number.
    pub scores: Vec<f64>,
    pub chosen: usize,
}

/// The number with the best score, but at least two, and at least the kinds that are plain to see.
/// The score alone weighs a domain by its size, and so would pass over a rare one.
pub(super) fn weigh(cells: &Subsample, progress: &Progress) -> Result<Evidence> {
    let limit = (cells.rows.nrows() / CELLS_PER_COMPONENT).max(2);
    let mut evidence = Evidence { scores: Vec::new(), chosen: 2 };
    let dims = *DIMS.end()..=*DIMS.end();
    for most in COMPONENTS.map(|count| count.min(limit)) {
        let members = (0..MIXTURES)
            .into_par_iter()
            .map(|index| Member::learn(cells, index, dims.clone(), most..=most, 1, progress));
        let members: Vec<Member> = members.collect::<Result<_>>()?;
        let scores = scores(&members, most, cells.rows.nrows());
        let gap = DISTINCT + OVERFITTING * most as f32 / cells.rows.nrows() as f32;
        let kinds = members.iter().map(|member| distinct_kinds(&member.mixture, gap) as f64);
        let distinct = median(kinds).unwrap_or(0.0) as usize;
        evidence = Evidence { chosen: distinct.max(2 + largest(&scores[1..])), scores };
        if 3 * evidence.chosen <= 2 * most || most == limit {
            break;
        }
    }
    Ok(evidence)
}

fn scores(members: &[Member], most: usize, cells: usize) -> Vec<f64> {
    let by_chance = CHANCE_GAIN / cells as f64;
    let mut gains = vec![0.0; most];
    for member in members {
        // Undoing the last merge gives two domains, undoing the one before it three, and so on.
        let mut gain = 0.0;
        for (mean, merge) in gains[1..].iter_mut().zip(member.merged.merges.iter().rev()) {
            gain -= merge.gain + by_chance;
            *mean += gain / members.len() as f64;
        }
    }
    let top = gains[largest(&gains)].max(MIN_GAIN);
    let score = |(gain, count): (&f64, i32)| gain / top - PARSIMONY * f64::from(count).ln();
    gains.iter().zip(1..).map(score).collect()
}

/// The kinds of tissue that are plain to see: far from all others in the embedding, and no rims.
fn distinct_kinds(mixture: &Mixture, distinct: f32) -> usize {
    let count = mixture.components();
    let gaps = Array2::from_shape_fn((count, count), |(a, b)| mixture.separation(a, b));
    let is_rim = |own: usize| {
        let lies_between = |((a, b), &gap): ((usize, usize), &f32)| {
            let (first, second) = (gaps[[own, a]], gaps[[own, b]]);
            gap >= distinct && first.min(second) > 0.2 * gap && first + second < DETOUR * gap
        };
        gaps.indexed_iter().any(lies_between)
    };
    let kept: Vec<usize> = (0..count).filter(|&own| !is_rim(own)).collect();
    let mut near = Csr::empty(kept.len());
    for &a in &kept {
        let others = (0..kept.len()).filter(|&b| gaps[[a, kept[b]]] < distinct);
        near.push_row(others.map(|b| Entry::new(b, 1.0)));
    }
    if kept.is_empty() { 1 } else { near.components(0, |_, _| true).len() }
}
