//! Nearest neighbours in an embedding, and scanpy's weighted graph of them.

mod search;

pub(crate) use search::{Effort, Index};

use crate::math::sparse::{Csr, Entry};
use crate::{Progress, Result};

/// Each cell's nearest other cells with their distances, nearest first.
pub(crate) struct Neighbours(Csr);

impl Neighbours {
    /// As in scanpy, `k` counts the cell itself. A search for more starts with the same cells.
    pub fn find(index: &Index, k: usize, progress: &Progress) -> Result<Self> {
        index.nearest(k.min(index.order.len()) - 1, progress).map(Self)
    }

    /// For data small enough to keep its order.
    #[cfg(test)]
    pub fn exact(points: &ndarray::Array2<f32>, k: usize) -> Self {
        let progress = Progress::default();
        Self::find(
            &Index::new(points.clone(), Effort::default(), 1, &progress).unwrap(),
            k,
            &progress,
        )
        .unwrap()
    }

    pub(crate) fn of(&self, cell: usize, k: usize) -> &[Entry] {
        let row = self.0.row(cell);
        &row[..row.len().min(k - 1)]
    }

    /// UMAP's fuzzy union of the `k`-neighbourhoods.
    pub(crate) fn connectivities(&self, k: usize, progress: &Progress) -> Result<Csr> {
        let cells = self.0.rows();
        let directed = Csr::from_rows((cells, cells), progress, |cell, entries| {
            let near = self.of(cell, k);
            let rho = near.iter().map(|other| other.value).find(|&distance| distance > 0.0);
            let excess = |other: &Entry| (other.value - rho.unwrap_or(0.0)).max(0.0);
            entries.extend(near.iter().map(|other| Entry::new(other.index(), excess(other))));
            let size = (near.len() + 1) as f32;
            let mean = near.iter().map(|other| other.value).sum::<f32>() / size;
            let rate = decay_rate(entries, size.log2(), 1e3 / mean.max(1e-20));
            entries.iter_mut().for_each(|entry| entry.value = (-rate * entry.value).exp());
        })?;
        directed.symmetrised(progress, |a, b| a + b - a * b)
    }
}

/// The rate, up to `limit`, at which `exp(-rate * excess)` sums to `target`. The sum's logarithm
/// is convex, so Newton's steps approach it from below.
fn decay_rate(excesses: &[Entry], target: f32, limit: f32) -> f32 {
    let mut rate = 0.0;
    for _ in 0..64 {
        let (mass, moment) = excesses.iter().fold((0.0, 0.0), |(mass, moment), excess| {
            let weight = f32::exp(-rate * excess.value);
            (mass + weight, moment + weight * excess.value)
        });
        if mass < target + 1e-4 || rate == limit {
            break;
        }
        rate = limit.min(rate + (mass / target).ln() * mass / moment);
    }
    rate
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, fixture};

    #[test]
    fn connectivities_match_scanpy() {
        let (reference, progress) = (fixture("embedding"), Progress::default());
        let neighbours = Neighbours::exact(&reference.matrix("points"), 50);
        let degrees = neighbours.connectivities(20, &progress).unwrap().row_sums();
        let degrees: Vec<f32> = degrees.into_iter().map(|degree| degree as f32).collect();
        assert_close(&degrees, &reference.matrix("degrees"), 1e-3, "weighted degrees");
    }
}
