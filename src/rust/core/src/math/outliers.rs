//! The points that lie far from all the common kinds of point.

use crate::math::dense::select;
use crate::math::distance::{Panels, point};
use crate::math::kmeans::{Points, assign};
use crate::math::order::{group_sizes, median};
use crate::math::random::{Purpose, stream, subset};
use crate::{Progress, Result};
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

/// The common kinds are k-means centres of this many points.
const KINDS: usize = 32;
const SUMMARISED: usize = 2000;
/// A kind with fewer of those points is itself rare.
const MIN_KIND_SIZE: usize = 10;
/// An unusual point's squared distance from the nearest kind, over the median one.
const FAR: f32 = 4.0;
/// Candidates for each point that is wanted.
const CANDIDATES: usize = 4;

/// What to make of a point that lies on the way from one common kind to another.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Blends {
    AreUnusual,
    /// As after smoothing, which leaves a rim of them along every border.
    AreUsual,
}

/// Up to `count` rows, which ascend. They are varied, so that one large oddity cannot crowd out the rest.
pub(crate) fn unusual_rows(
    points: ArrayView2<f32>,
    count: usize,
    blends: Blends,
    seed: i32,
    progress: &Progress,
) -> Result<Vec<usize>> {
    let mut rng = stream(seed, Purpose::Outliers, 0);
    let summarised = select(points, &subset(points.nrows(), SUMMARISED, &mut rng));
    let kinds = (summarised.nrows() / (2 * MIN_KIND_SIZE)).clamp(1, KINDS);
    let found = Points::new(summarised.view()).kmeans(kinds, 4, &mut rng, progress)?;
    let sizes = group_sizes(&found.assignment.labels);
    let common: Vec<usize> =
        (0..sizes.len()).filter(|&kind| sizes[kind] >= MIN_KIND_SIZE).collect();
    if common.is_empty() {
        return Ok(Vec::new());
    }
    let centres = found.centres.select(Axis(0), &common);
    let mut gaps = assign(&Panels::new(points), centres.view(), progress)?.squared_distances;
    let limit = FAR * median(gaps.iter().map(|&gap| f64::from(gap))).unwrap_or(0.0) as f32;
    if blends == Blends::AreUsual {
        let panels = Panels::new(centres.view());
        let from_kind = |kind| {
            let mut squares = Vec::new();
            panels.to_all(point(centres.view(), kind), &mut squares);
            squares
        };
        let between: Vec<Vec<f32>> = (0..common.len()).map(from_kind).collect();
        let far = gaps.par_iter_mut().enumerate().filter(|(_, gap)| **gap > limit);
        far.for_each_init(Vec::new, |to_kinds, (row, gap)| {
            panels.to_all(point(points, row), to_kinds);
            *gap = gap_to_blends(to_kinds, &between);
        });
    }
    let mut far: Vec<usize> = (0..gaps.len()).filter(|&row| gaps[row] > limit).collect();
    far.sort_by(|&a, &b| gaps[b].total_cmp(&gaps[a]));
    far.truncate(CANDIDATES * count);
    if far.len() > count {
        far = varied(points, &far, far.iter().map(|&row| gaps[row]).collect(), count, progress)?;
    }
    far.sort_unstable();
    Ok(far)
}

/// From a point to the lines that join its nearest kind with the others. All distances are squared.
fn gap_to_blends(to_kinds: &[f32], between_kinds: &[Vec<f32>]) -> f32 {
    let nearest = (0..to_kinds.len()).min_by(|&a, &b| to_kinds[a].total_cmp(&to_kinds[b]));
    let (own, lengths) =
        nearest.map(|kind| (to_kinds[kind], &between_kinds[kind])).expect("a kind");
    let to_line = |(other, length): (&f32, &f32)| {
        // The law of cosines gives the part of the way that runs along the line.
        let along = ((own + length - other) / 2.0).max(0.0);
        own - along * along / length.max(f32::MIN_POSITIVE)
    };
    to_kinds.iter().zip(lengths).map(to_line).fold(own, f32::min)
}

/// Takes the row of most merit, and lowers the merit of those that are like it.
fn varied(
    points: ArrayView2<f32>,
    rows: &[usize],
    gaps: Vec<f32>,
    count: usize,
    progress: &Progress,
) -> Result<Vec<usize>> {
    let (panels, mut merits) = (Panels::of_rows(points, rows.iter().copied()), gaps.clone());
    let (mut chosen, mut distances) = (Vec::new(), Vec::new());
    for _ in 0..count {
        progress.check()?;
        let best = super::order::largest(&merits);
        chosen.push(rows[best]);
        panels.to_all(point(points, rows[best]), &mut distances);
        for ((merit, gap), distance) in merits.iter_mut().zip(&gaps).zip(&distances) {
            *merit *= if distance < gap { 1.0 - 8.0 / (count + 8) as f32 } else { 1.0 };
        }
        merits[best] = f32::NEG_INFINITY;
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

    #[test]
    fn two_rare_kinds_are_both_found_and_noise_is_not() {
        let (mut points, progress) = (uniform((30_000, 12), 1), Progress::default());
        assert!(
            unusual_rows(points.view(), 20, Blends::AreUnusual, 1, &progress).unwrap().is_empty()
        );
        (100..140).for_each(|row| points[[row, 0]] += 9.0);
        (900..905).for_each(|row| points[[row, 1]] += 6.0);
        let found = unusual_rows(points.view(), 20, Blends::AreUnusual, 1, &progress).unwrap();
        assert!(found.iter().all(|row| (100..140).contains(row) || (900..905).contains(row)));
        assert!(found.len() == 20 && found[0] < 140 && found[19] >= 900);
    }

    #[test]
    fn a_rim_between_two_common_kinds_can_be_passed_over() {
        let mut points = uniform((30_000, 12), 1);
        (15_000..30_000).for_each(|row| points[[row, 0]] += 30.0);
        (0..60).for_each(|row| points[[row, 0]] += 15.0);
        (100..110).for_each(|row| points[[row, 1]] += 9.0);
        let find = |blends| unusual_rows(points.view(), 100, blends, 1, &Progress::default());
        assert_eq!(find(Blends::AreUnusual).unwrap(), Vec::from_iter((0..60).chain(100..110)));
        assert_eq!(find(Blends::AreUsual).unwrap(), Vec::from_iter(100..110));
    }
}
