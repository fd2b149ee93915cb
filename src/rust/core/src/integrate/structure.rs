//! How a batch varies in space, and how alike several batches are in that.

use super::fade;
use crate::Result;
use crate::math::dense::{product, select, symmetric_eigen};
use crate::math::order::median;
use crate::math::pca::column_means;
use crate::space::Tiles;
use ndarray::{Array1, Array2, ArrayView2};

/// A batch is uniform if less than this share of its variance is spatial.
const MIN_SPATIAL_SHARE: f32 = 0.01;
/// Batches whose pairs are compared. More would barely move the medians.
const COMPARED: usize = 24;
/// The share of one batch's structure that the other lacks. Between sections of one organ it stays
/// under the first, even from different donors; between tumours it is above the second.
const SAME_MAKE_UP: f32 = 0.25;
const OTHER_MAKE_UP: f32 = 0.37;
/// The overlap of two batches' structures, from 0 to 1. Different organs stay under the first.
const UNRELATED: f32 = 0.05;
const RELATED: f32 = 0.08;

/// The covariance of a cell's components with the mean of its neighbours', which noise does not have.
pub(super) struct Structure {
    /// Components x its eigenvectors.
    pub directions: Array2<f32>,
    /// Each direction's share of the spatial `variance`.
    pub shares: Array1<f32>,
    pub variance: f32,
    pub is_uniform: bool,
}

impl Structure {
    /// Of the tiles' core. `scores` has a row for each of their cells.
    pub fn new(scores: ArrayView2<f32>, tiles: &Tiles) -> Result<Self> {
        let centred = &scores - column_means(select(scores, &tiles.core).view());
        let own = select(centred.view(), &tiles.core);
        let mut around = Array2::zeros(own.dim());
        for (mut around, &cell) in around.rows_mut().into_iter().zip(&tiles.core) {
            let neighbours = tiles.adjacency.row(cell);
            for edge in neighbours {
                around.scaled_add(1.0 / neighbours.len() as f32, &centred.row(edge.index()));
            }
        }
        let cells = own.nrows() as f32;
        let half = product(own.t(), around.view()) / (2.0 * cells);
        let (values, directions) = symmetric_eigen((&half + &half.t()).view())?;
        // Chance spreads the values evenly about zero, so the lowest shows how far it reaches.
        let chance = values.last().map_or(0.0, |lowest| lowest.min(0.0));
        let values = Array1::from(values).mapv(|value| (value + chance).max(0.0));
        let variance = values.sum();
        Ok(Self {
            directions,
            shares: values / variance.max(f32::MIN_POSITIVE),
            variance,
            is_uniform: variance <= MIN_SPATIAL_SHARE * own.pow2().sum() / cells,
        })
    }

    /// The covariance, scaled to a trace of 1, to a `power`.
    pub fn power(&self, power: f32) -> Array2<f32> {
        (&self.directions * &self.shares.powf(power)).dot(&self.directions.t())
    }
}

/// What the usual pair among some batches has in common. Both values run from 0 to 1.
pub(super) struct Kinship {
    /// How clearly the two are made up of different things. Uniform batches have nothing to go by.
    pub differs: Option<f32>,
    /// How clearly they still share some programme.
    pub is_related: f32,
}

impl Kinship {
    pub fn of<'a>(batches: impl Iterator<Item = &'a Structure>) -> Self {
        let varied: Vec<&Structure> = batches.filter(|batch| !batch.is_uniform).collect();
        let compared: Vec<_> =
            varied.iter().step_by(varied.len().div_ceil(COMPARED).max(1)).collect();
        let (mut lacking, mut overlaps) = (Vec::new(), Vec::new());
        for (index, a) in compared.iter().enumerate() {
            for b in &compared[..index] {
                let cosines = a.directions.t().dot(&b.directions).pow2();
                // A direction counts as present in the other batch at half the strength or more.
                let covered = |own: &Array1<f32>, there: Array1<f32>| -> f32 {
                    own.iter().zip(there).map(|(own, there)| own.min(2.0 * there)).sum()
                };
                let covers = [
                    covered(&a.shares, cosines.dot(&b.shares)),
                    covered(&b.shares, a.shares.dot(&cosines)),
                ];
                lacking.push(f64::from(1.0 - covers[0].max(covers[1])));
                overlaps.push(f64::from(a.shares.sqrt().dot(&cosines).dot(&b.shares.sqrt())));
            }
        }
        let (lacking, overlap) = (median(lacking.into_iter()), median(overlaps.into_iter()));
        Self {
            differs: lacking.map(|lacking| fade(lacking as f32, SAME_MAKE_UP, OTHER_MAKE_UP)),
            is_related: fade(overlap.unwrap_or(0.0) as f32, UNRELATED, RELATED),
        }
    }
}
