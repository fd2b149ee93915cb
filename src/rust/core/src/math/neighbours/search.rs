//! The neighbour search: exact on a section, and through k-means lists on larger data.

use crate::math::distance::{PANEL, Panels, point};
use crate::math::kmeans::{Points, assign};
use crate::math::parallel::{blocks, vectorised};
use crate::math::random::{Purpose, stream, subset};
use crate::math::sparse::{Csr, Entry};
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use std::ops::Range;

pub(crate) struct Effort {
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

impl Effort {
    /// Enough to find some close points, where they need not be the closest.
    pub const ROUGH: Self = Self { exact_up_to: 1_000, min_lists: 4, min_candidates: 500 };
}

struct List {
    members: Range<usize>,
    panels: Panels,
}

/// Points, reordered list by list. Neighbours then lie close in memory for every later step too.
pub(crate) struct Index {
    pub points: Array2<f32>,
    /// The input's row of each point.
    pub order: Vec<usize>,
    centres: Panels,
    lists: Vec<List>,
    effort: Effort,
}

impl Index {
    pub fn new(
        points: Array2<f32>,
        effort: Effort,
        seed: i32,
        progress: &Progress,
    ) -> Result<Self> {
        let len = points.nrows();
        let (centres, labels) = if len <= effort.exact_up_to {
            (Array2::zeros((1, points.ncols())), vec![0; len])
        } else {
            let (count, mut rng) = (len.isqrt(), stream(seed, Purpose::Neighbours, 0));
            let sample = points.select(Axis(0), &subset(len, 40 * count, &mut rng));
            let centres = Points::new(sample.view()).kmeans(count, 6, &mut rng, progress)?.centres;
            let labels = assign(&Panels::new(points.view()), centres.view(), progress)?.labels;
            (centres, labels)
        };
        let mut order: Vec<usize> = (0..len).collect();
        order.sort_by_key(|&row| labels[row]);
        let points = points.select(Axis(0), &order);
        let start = |list: usize| order.partition_point(|&row| labels[row] < list);
        let lists = (0..centres.nrows()).into_par_iter().map(|list| {
            let members = start(list)..start(list + 1);
            List { panels: Panels::of_rows(points.view(), members.clone()), members }
        });
        Ok(Self {
            lists: lists.collect(),
            centres: Panels::new(centres.view()),
            points,
            order,
            effort,
        })
    }

    /// Each point's nearest other points.
    pub(super) fn nearest(&self, k: usize, progress: &Progress) -> Result<Csr> {
        self.search(self.points.view(), Some, k, progress)
    }

    /// The same of some `rows` of the reordered points.
    pub fn nearest_of(&self, rows: &[usize], k: usize, progress: &Progress) -> Result<Csr> {
        self.search(
            self.points.select(Axis(0), rows).view(),
            |query| Some(rows[query]),
            k,
            progress,
        )
    }

    /// The nearest points to each of `queries`, by their rows in the input.
    pub fn nearest_to(
        &self,
        queries: ArrayView2<f32>,
        k: usize,
        progress: &Progress,
    ) -> Result<Csr> {
        let mut found = self.search(queries, |_| None, k, progress)?;
        found.entries.iter_mut().for_each(|entry| entry.column = self.order[entry.index()] as u32);
        Ok(found)
    }

    fn search(
        &self,
        queries: ArrayView2<f32>,
        own_row: impl Fn(usize) -> Option<usize> + Sync,
        k: usize,
        progress: &Progress,
    ) -> Result<Csr> {
        let len = self.order.len();
        // Neighbouring queries visit much the same lists, so a batch reuses each panel from cache.
        let batches = blocks(queries.nrows(), 128).map(|batch| {
            // Each query's nearest list goes first, which tightens its bound at once.
            let mut visitors = vec![Vec::new(); 2 * self.lists.len()];
            for (slot, query) in batch.clone().enumerate() {
                for (rank, list) in
                    self.lists_to_visit(point(queries, query)).into_iter().enumerate()
                {
                    visitors[list + rank.min(1) * self.lists.len()].push(slot);
                }
            }
            let visits =
                self.lists.iter().cycle().zip(visitors).filter(|visit| !visit.1.is_empty());
            let mut best: Vec<Best> =
                batch.map(|row| Best::new(point(queries, row), own_row(row), k)).collect();
            for (list, slots) in visits {
                progress.check()?;
                self.scan(list, &slots, &mut best);
            }
            let mut rows = Csr::empty(len);
            best.into_iter().for_each(|best| rows.push_row(best.finish()));
            Ok(rows)
        });
        Ok(Csr::stacked(len, batches.collect::<Result<_>>()?))
    }

    /// The nearest comes first.
    fn lists_to_visit(&self, query: &[f32]) -> Vec<usize> {
        let mut distances = Vec::new();
        self.centres.to_all(query, &mut distances);
        let mut keys: Vec<u64> =
            distances.iter().enumerate().map(|(list, &distance)| key(distance, list)).collect();
        let mut count =
            self.effort.min_lists.max(self.effort.min_candidates * keys.len() / self.order.len());
        loop {
            count = count.min(keys.len());
            keys.select_nth_unstable(count - 1);
            keys[..count].select_nth_unstable(0);
            let chosen = keys[..count].iter().map(|&key| key as u32 as usize);
            let candidates: usize = chosen.clone().map(|list| self.lists[list].members.len()).sum();
            if count == keys.len() || candidates >= self.effort.min_candidates {
                return chosen.collect();
            }
            count += count.div_ceil(4);
        }
    }

    fn scan(&self, list: &List, slots: &[usize], best: &mut [Best]) {
        let mut scratch = [0.0; PANEL];
        vectorised(
            #[inline(always)]
            || {
                for (panel, first) in list.members.clone().step_by(PANEL).enumerate() {
                    for &slot in slots {
                        let best = &mut best[slot];
                        let len = list.panels.to_panel(best.query, panel, &mut scratch).len();
                        if !scratch.iter().fold(false, |any, &found| any | (found <= best.bound)) {
                            continue;
                        }
                        let passes =
                            |(bit, &found): (usize, &f32)| u64::from(found <= best.bound) << bit;
                        let mut hits =
                            scratch.iter().enumerate().map(passes).fold(0, |all, hit| all | hit);
                        hits &= u64::MAX >> (PANEL - len);
                        while hits != 0 {
                            let hit = hits.trailing_zeros() as usize;
                            // The bound may have tightened since the hits were marked.
                            if scratch[hit] <= best.bound {
                                best.offer(scratch[hit], first + hit);
                            }
                            hits &= hits - 1;
                        }
                    }
                }
            },
        );
    }
}

/// Orders by distance, then by index: non-negative floats sort as their bits do.
fn key(squared_distance: f32, index: usize) -> u64 {
    u64::from(squared_distance.to_bits()) << 32 | index as u64
}

fn squared_distance(key: u64) -> f32 {
    f32::from_bits((key >> 32) as u32)
}

/// The `k` nearest candidates of one query so far.
struct Best<'a> {
    query: &'a [f32],
    /// The query's own index, if it is one of the points.
    own: Option<usize>,
    k: usize,
    bound: f32,
    /// Ascending.
    keys: Vec<u64>,
}

impl<'a> Best<'a> {
    fn new(query: &'a [f32], own: Option<usize>, k: usize) -> Self {
        Self { query, own, k, bound: f32::INFINITY, keys: Vec::with_capacity(k + 1) }
    }

    #[inline(always)]
    fn offer(&mut self, distance: f32, other: usize) {
        if Some(other) == self.own {
            return;
        }
        let new = key(distance, other);
        self.keys.insert(self.keys.partition_point(|&known| known < new), new);
        self.keys.truncate(self.k);
        if let Some(&last) = self.keys.last().filter(|_| self.keys.len() == self.k) {
            self.bound = squared_distance(last);
        }
    }

    fn finish(self) -> impl Iterator<Item = Entry> {
        let entry = |key: u64| Entry { column: key as u32, value: squared_distance(key).sqrt() };
        self.keys.into_iter().map(entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

    fn search(points: Array2<f32>, k: usize, effort: Effort) -> (Index, Csr) {
        let index = Index::new(points, effort, 1, &Progress::default()).unwrap();
        let found = index.nearest(k, &Progress::default()).unwrap();
        (index, found)
    }

    #[test]
    fn the_exact_search_agrees_with_sorting_all_distances() {
        let points = uniform((300, 7), 1);
        for (query, row) in search(points.clone(), 9, Effort::default()).1.iter().enumerate() {
            let gap = |other: usize| (&points.row(query) - &points.row(other)).pow2().sum();
            let mut others: Vec<usize> = (0..300).filter(|&other| other != query).collect();
            others.sort_by(|&a, &b| gap(a).total_cmp(&gap(b)));
            assert_eq!(row.iter().map(|entry| entry.index()).collect::<Vec<_>>(), others[..9]);
        }
    }

    #[test]
    fn lists_find_nearly_every_neighbour() {
        let points = uniform((6000, 6), 2);
        let effort = Effort { exact_up_to: 0, min_lists: 10, min_candidates: 800 };
        let (index, quick) = search(points.clone(), 15, effort);
        assert_eq!(index.points, points.select(Axis(0), &index.order));
        let exact = search(index.points, 15, Effort::default()).1;
        let shared =
            |(a, b): (&[Entry], &[Entry])| a.iter().filter(|entry| b.contains(entry)).count();
        let recall = exact.iter().zip(quick.iter()).map(shared).sum::<usize>() as f64 / 90_000.0;
        assert!((0.97..1.0).contains(&recall), "recall {recall}");
    }
}
