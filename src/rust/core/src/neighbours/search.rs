//! The neighbour search: exact on a section, and through k-means lists on larger data.

use crate::distance::{PANEL, Panels, point};
use crate::kmeans::{assign, lloyd};
use crate::parallel::vectorised;
use crate::random::{Purpose, stream, subset};
use crate::sparse::{Csr, Entry};
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;

pub(super) struct Effort {
    /// Up to this many points, every pair is compared.
    exact_up_to: usize,
    /// Beyond, a point is compared with the nearest lists, until both minima are met.
    min_lists: usize,
    min_candidates: usize,
}

impl Default for Effort {
    fn default() -> Self {
        Self { exact_up_to: 20_000, min_lists: 16, min_candidates: 8_000 }
    }
}

struct List {
    members: Vec<usize>,
    panels: Panels,
}

pub(super) fn nearest(
    points: ArrayView2<f32>,
    k: usize,
    effort: &Effort,
    seed: i32,
    progress: &Progress,
) -> Result<Csr> {
    let (centres, lists) = partition(points, effort, seed, progress)?;
    // Queries from one list visit much the same lists, so a batch reuses each panel from cache.
    let queries: Vec<usize> = lists.iter().flat_map(|list| list.members.clone()).collect();
    let batches = queries.par_chunks(128).map(|batch| {
        let mut visitors = vec![Vec::new(); lists.len()];
        for (slot, &query) in batch.iter().enumerate() {
            for list in lists_to_visit(point(points, query), &centres, &lists, effort) {
                visitors[list].push(slot);
            }
        }
        // The most visited lists go first: they tighten the bounds soonest.
        let mut visits: Vec<_> =
            lists.iter().zip(visitors).filter(|visit| !visit.1.is_empty()).collect();
        visits.sort_by_key(|(_, slots)| std::cmp::Reverse(slots.len()));
        let mut best: Vec<Best> = batch.iter().map(|&query| Best::new(query, k)).collect();
        for (list, slots) in visits {
            progress.check()?;
            scan(points, list, &slots, &mut best);
        }
        Ok(best.into_iter().flat_map(Best::finish).collect::<Vec<_>>())
    });
    let found: Vec<_> = batches.collect::<Result<_>>()?;
    Ok(Csr::from_pairs((points.nrows(), points.nrows()), found.iter().flatten().copied()))
}

fn partition(
    points: ArrayView2<f32>,
    effort: &Effort,
    seed: i32,
    progress: &Progress,
) -> Result<(Panels, Vec<List>)> {
    let len = points.nrows();
    let (centres, labels) = if len <= effort.exact_up_to {
        (Array2::zeros((1, points.ncols())), vec![0; len])
    } else {
        let (count, mut rng) = (len.isqrt(), stream(seed, Purpose::Neighbours, 0));
        let sample = points.select(Axis(0), &subset(len, 40 * count, &mut rng));
        let (centres, _) =
            lloyd((sample.view(), &Panels::new(sample.view())), count, 6, &mut rng, progress)?;
        let labels = assign(&Panels::new(points), centres.view(), progress)?.labels;
        (centres, labels)
    };
    let mut groups = vec![Vec::new(); centres.nrows()];
    labels.into_iter().enumerate().for_each(|(row, label)| groups[label].push(row));
    let list = |members: Vec<usize>| List {
        panels: Panels::of_rows(points, members.iter().copied()),
        members,
    };
    Ok((Panels::new(centres.view()), groups.into_par_iter().map(list).collect()))
}

fn lists_to_visit(query: &[f32], centres: &Panels, lists: &[List], effort: &Effort) -> Vec<usize> {
    let mut distances = Vec::new();
    centres.to_all(query, &mut distances);
    let keys = distances
        .iter()
        .enumerate()
        .map(|(list, &distance)| std::cmp::Reverse(key(distance, list)));
    let mut queue: std::collections::BinaryHeap<_> = keys.collect();
    let (mut chosen, mut candidates) = (Vec::new(), 0);
    while chosen.len() < effort.min_lists || candidates < effort.min_candidates {
        let Some(next) = queue.pop() else { break };
        let list = next.0 as u32 as usize;
        candidates += lists[list].members.len();
        chosen.push(list);
    }
    chosen
}

fn scan(points: ArrayView2<f32>, list: &List, slots: &[usize], best: &mut [Best]) {
    let mut scratch = [0.0; PANEL];
    vectorised(
        #[inline(always)]
        || {
            for (panel, members) in list.members.chunks(PANEL).enumerate() {
                for &slot in slots {
                    let best = &mut best[slot];
                    list.panels.to_panel(point(points, best.query), panel, &mut scratch);
                    let passes =
                        |(bit, &found): (usize, &f32)| u64::from(found <= best.bound) << bit;
                    let mut hits =
                        scratch.iter().enumerate().map(passes).fold(0, |all, hit| all | hit);
                    hits &= u64::MAX >> (PANEL - members.len());
                    while hits != 0 {
                        let hit = hits.trailing_zeros() as usize;
                        best.offer(scratch[hit], members[hit]);
                        hits &= hits - 1;
                    }
                }
            }
        },
    );
}

/// Orders by distance, then by index: non-negative floats sort as their bits do.
fn key(squared_distance: f32, index: usize) -> u64 {
    u64::from(squared_distance.to_bits()) << 32 | index as u64
}

fn squared_distance(key: u64) -> f32 {
    f32::from_bits((key >> 32) as u32)
}

/// The `k` nearest candidates of one query so far.
struct Best {
    query: usize,
    k: usize,
    bound: f32,
    keys: Vec<u64>,
}

impl Best {
    fn new(query: usize, k: usize) -> Self {
        Self { query, k, bound: f32::INFINITY, keys: Vec::with_capacity(2 * k + 1) }
    }

    #[inline(always)]
    fn offer(&mut self, distance: f32, other: usize) {
        if other != self.query {
            self.keys.push(key(distance, other));
        }
        if self.keys.len() > 2 * self.k {
            self.bound = squared_distance(*self.keys.select_nth_unstable(self.k).1);
            self.keys.truncate(self.k);
        }
    }

    fn finish(mut self) -> impl Iterator<Item = (usize, Entry)> {
        self.keys.sort_unstable();
        let entry = |key: u64| Entry { column: key as u32, value: squared_distance(key).sqrt() };
        self.keys.into_iter().take(self.k).map(move |key| (self.query, entry(key)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

    #[test]
    fn the_exact_search_agrees_with_sorting_all_distances() {
        let points = uniform((300, 7), 1);
        let found = nearest(points.view(), 9, &Effort::default(), 1, &Progress::default()).unwrap();
        for (query, row) in found.iter().enumerate() {
            let gap = |other: usize| (&points.row(query) - &points.row(other)).pow2().sum();
            let mut others: Vec<usize> = (0..300).filter(|&other| other != query).collect();
            others.sort_by(|&a, &b| gap(a).total_cmp(&gap(b)));
            assert_eq!(row.iter().map(|entry| entry.index()).collect::<Vec<_>>(), others[..9]);
        }
    }

    #[test]
    fn lists_find_nearly_every_neighbour() {
        let (points, progress) = (uniform((6000, 6), 2), Progress::default());
        let exact = nearest(points.view(), 15, &Effort::default(), 1, &progress).unwrap();
        let effort = Effort { exact_up_to: 0, min_lists: 10, min_candidates: 800 };
        let quick = nearest(points.view(), 15, &effort, 1, &progress).unwrap();
        let shared =
            |(a, b): (&[Entry], &[Entry])| a.iter().filter(|entry| b.contains(entry)).count();
        let recall = exact.iter().zip(quick.iter()).map(shared).sum::<usize>() as f64 / 90_000.0;
        assert!((0.97..1.0).contains(&recall), "recall {recall}");
    }
}
