//! Nearest neighbours in an embedding, and scanpy's weighted graph of them.

mod search;

use crate::sparse::{Csr, Entry};
use crate::{Progress, Result};
use ndarray::ArrayView2;

/// Each cell's nearest other cells with their distances, nearest first.
pub struct Neighbours(Csr);

impl Neighbours {
    /// As in scanpy, `k` counts the cell itself. A search for more starts with the same cells.
    pub fn find(points: ArrayView2<f32>, k: usize, seed: i32, progress: &Progress) -> Result<Self> {
        let others = k.min(points.nrows()) - 1;
        search::nearest(points, others, &search::Effort::default(), seed, progress).map(Self)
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
            let weight = |other: &Entry, sigma: f32| (-excess(other) / sigma).exp();
            let size = (near.len() + 1) as f32;
            let mean = near.iter().map(|other| other.value).sum::<f32>() / size;
            let mass = |sigma: f32| near.iter().map(|other| weight(other, sigma)).sum::<f32>();
            let sigma = bandwidth(mass, size.log2(), mean.max(1e-20));
            entries
                .extend(near.iter().map(|other| Entry::new(other.index(), weight(other, sigma))));
        })?;
        directed.symmetrised(progress, |a, b| a + b - a * b)
    }
}

/// Solves `mass(sigma) = target` by bisection, going no lower than a thousandth of `scale`.
fn bandwidth(mass: impl Fn(f32) -> f32, target: f32, scale: f32) -> f32 {
    let (mut low, mut high) = (scale * 1e-3, scale * 1e3);
    for _ in 0..20 {
        let middle = low.sqrt() * high.sqrt();
        *if mass(middle) > target { &mut high } else { &mut low } = middle;
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, fixture};

    #[test]
    fn connectivities_match_scanpy() {
        let (reference, progress) = (fixture("embedding"), Progress::default());
        let neighbours =
            Neighbours::find(reference.matrix("points").view(), 50, 1, &progress).unwrap();
        let degrees = neighbours.connectivities(20, &progress).unwrap().row_sums();
        let degrees: Vec<f32> = degrees.into_iter().map(|degree| degree as f32).collect();
        assert_close(&degrees, &reference.matrix("degrees"), 1e-3, "weighted degrees");
    }
}
