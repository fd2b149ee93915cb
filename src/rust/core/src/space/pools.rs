//! Pools of neighbouring bins, for tissue whose bins each hold too few counts to learn from.

use super::Positions;
use crate::math::order::{group_sizes, groups, label_count};
use ndarray::{Array2, ArrayView2, Axis};
use std::collections::BTreeMap;

/// Each bin's pool. Bins are in the caller's order, and every pool has one.
#[derive(Clone)]
pub struct Pools {
    pub of_bin: Vec<usize>,
}

impl Pools {
    /// Compact pools of about `size` bins. None spans two samples or two batches.
    pub(crate) fn of_size(positions: &Positions, size: usize) -> Self {
        let mut units = BTreeMap::<_, Vec<usize>>::new();
        for (bin, unit) in positions.samples.iter().zip(&positions.batches).enumerate() {
            units.entry(unit).or_default().push(bin);
        }
        let mut members: Vec<Vec<usize>> = Vec::new();
        for mut bins in units.into_values() {
            let count = (bins.len() / size).max(1);
            members.extend(halve(&mut bins, count, positions.coordinates.view()));
        }
        // In the order of the counts, so that those on disk are read from front to back.
        members.sort_by_cached_key(|bins| bins.iter().min().copied());
        let mut of_bin = vec![0; positions.samples.len()];
        for (pool, bins) in members.iter().enumerate() {
            bins.iter().for_each(|&bin| of_bin[bin] = pool);
        }
        Self { of_bin }
    }

    pub(crate) fn members(&self) -> Vec<Vec<usize>> {
        groups(&self.of_bin)
    }

    /// For each pool, what all its bins have in common.
    pub(crate) fn shared<T: Copy + Default>(&self, values: &[T]) -> Vec<T> {
        let mut shared = vec![T::default(); label_count(&self.of_bin)];
        self.of_bin.iter().zip(values).for_each(|(&pool, &value)| shared[pool] = value);
        shared
    }

    /// Each pool lies at the centre of its bins.
    pub(crate) fn positions(&self, bins: &Positions) -> Positions {
        let sizes = group_sizes(&self.of_bin);
        let mut coordinates = Array2::zeros((sizes.len(), bins.coordinates.ncols()));
        for (place, &pool) in bins.coordinates.axis_iter(Axis(0)).zip(&self.of_bin) {
            coordinates.row_mut(pool).scaled_add(1.0 / sizes[pool] as f64, &place);
        }
        Positions {
            coordinates,
            samples: self.shared(&bins.samples),
            batches: self.shared(&bins.batches),
        }
    }
}

/// Cuts `bins` across their longest side, again and again, into `count` equal pools.
fn halve(bins: &mut [usize], count: usize, coordinates: ArrayView2<f64>) -> Vec<Vec<usize>> {
    if count == 1 {
        return vec![bins.to_vec()];
    }
    let extent = |axis: &usize| {
        let places = bins.iter().map(|&bin| coordinates[[bin, *axis]]);
        places.clone().fold(f64::MIN, f64::max) - places.fold(f64::MAX, f64::min)
    };
    // The first axis is preferred a little, so that rounding cannot decide for a square.
    let longer = |a: usize, b: usize| if extent(&b) > 1.001 * extent(&a) { b } else { a };
    let axis = (0..coordinates.ncols()).reduce(longer).unwrap_or(0);
    let (first, across) = (count / 2, (axis + 1) % coordinates.ncols());
    let cut = bins.len() * first / count;
    let place = |&bin: &usize| (coordinates[[bin, axis]], coordinates[[bin, across]], bin);
    bins.select_nth_unstable_by(cut, |a, b| place(a).partial_cmp(&place(b)).expect("finite"));
    let (left, right) = bins.split_at_mut(cut);
    let (mut pools, others) = rayon::join(
        || halve(left, first, coordinates),
        || halve(right, count - first, coordinates),
    );
    pools.extend(others);
    pools
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::grid_positions;

    #[test]
    fn pools_are_compact_equal_and_within_one_sample() {
        let bins = grid_positions(50, 2);
        let pools = Pools::of_size(&bins, 20);
        let centres = pools.positions(&bins);
        assert_eq!(group_sizes(&pools.of_bin), [20; 250]);
        for (bin, &pool) in pools.of_bin.iter().enumerate() {
            let gap = &bins.coordinates.row(bin) - &centres.coordinates.row(pool);
            assert!(gap.dot(&gap) < 20.0 && centres.samples[pool] == bins.samples[bin]);
        }
    }
}
