//! How much the product of two unrelated patterns varies by chance.
//!
//! Smooth patterns often overlap by accident. The variance of their summed product is the sum, over
//! all pairs of cells, of the product of their covariances at that distance (Clifford et al. 1989).
//! Distant pairs are taken a tile at a time, in tiles that double in size, so the work is linear.

use crate::space::Point;
use std::collections::HashMap;

/// The side of the smallest tiles, in spacings.
const FINEST: f64 = 2.0;
/// The largest squared distance between two tiles, in tiles, of each class of a level.
const CLASSES: [i64; 5] = [1, 2, 5, 10, 18];

/// One size of tile.
struct Level {
    /// The tile of each cell, or of each tile of the level before.
    tile_of: Vec<u32>,
    tiles: usize,
    /// By class: the pairs of tiles whose cells no other level pairs.
    pairs: [Vec<[u32; 2]>; CLASSES.len()],
}

/// Every pair of cells of one sample, in classes by their distance as seen from above.
pub(crate) struct Lags {
    levels: Vec<Level>,
    /// The pairs of cells in each class.
    sizes: Vec<f64>,
}

impl Lags {
    pub fn new(points: &[Point], spacing: f64) -> Self {
        let tile = |point: &Point| [0, 1].map(|axis| (point[axis] / (FINEST * spacing)) as i64);
        let (mut places, mut levels): (Vec<[i64; 2]>, _) =
            (points.iter().map(tile).collect(), Vec::new());
        while levels.is_empty() || places.len() > 1 {
            let (level, occupied) = Level::new(&places, levels.is_empty());
            levels.push(level);
            places = occupied.into_iter().map(|place| place.map(|axis| axis / 2)).collect();
        }
        let mut lags = Self { levels, sizes: Vec::new() };
        lags.sizes = lags.products(&vec![1.0; points.len()]);
        lags
    }

    /// For each class, the sum over its ordered pairs of cells of the product of their `values`.
    /// The first class pairs each cell with itself.
    pub fn products(&self, values: &[f32]) -> Vec<f64> {
        let squares = |sums: &[f64]| sums.iter().map(|sum| sum * sum).sum::<f64>();
        let mut sums: Vec<f64> = values.iter().map(|&value| value.into()).collect();
        let mut products = vec![squares(&sums)];
        for level in &self.levels {
            let mut coarser = vec![0.0; level.tiles];
            level.tile_of.iter().zip(sums).for_each(|(&tile, sum)| coarser[tile as usize] += sum);
            sums = coarser;
            if products.len() == 1 {
                products.push(squares(&sums) - products[0]);
            }
            let product = |&[a, b]: &[u32; 2]| 2.0 * sums[a as usize] * sums[b as usize];
            products.extend(level.pairs.iter().map(|pairs| pairs.iter().map(product).sum::<f64>()));
        }
        products
    }

    /// Of the summed product of two centred patterns, from their [`Self::products`]. It is at
    /// least what it would be for independent cells.
    pub fn variance(&self, a: &[f64], b: &[f64]) -> f64 {
        let term = |class: usize| a[class] * b[class] / self.sizes[class].max(1.0);
        (0..self.sizes.len()).map(term).sum::<f64>().max(term(0))
    }
}

impl Level {
    /// Also gives the place of each tile.
    fn new(places: &[[i64; 2]], is_finest: bool) -> (Self, Vec<[i64; 2]>) {
        let (mut tile_at, mut occupied) = (HashMap::new(), Vec::new());
        let tile_of = places.iter().map(|&place| {
            *tile_at.entry(place).or_insert_with(|| {
                occupied.push(place);
                occupied.len() as u32 - 1
            })
        });
        let mut level =
            Self { tile_of: tile_of.collect(), tiles: occupied.len(), pairs: Default::default() };
        for (&own, tile) in occupied.iter().zip(0..) {
            // Tiles that touch are left to the finer levels, and those further off to the coarser.
            let near = |axis: i64| (axis / 2 - 1) * 2..(axis / 2 + 2) * 2;
            let others = near(own[0]).flat_map(|x| near(own[1]).map(move |y| [x, y]));
            for other in others.filter(|&other| other > own) {
                let squared = (other[0] - own[0]).pow(2) + (other[1] - own[1]).pow(2);
                if is_finest || squared > 2 {
                    let class = CLASSES.partition_point(|&largest| largest < squared);
                    level.pairs[class].extend(tile_at.get(&other).map(|&other| [tile, other]));
                }
            }
        }
        (level, occupied)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

    #[test]
    fn every_pair_of_cells_is_in_one_class() {
        for cells in [1, 2, 30, 700] {
            let draws = uniform((cells, 3), cells as _).mapv(|draw| f64::from(draw + 1.0));
            let points: Vec<Point> =
                draws.rows().into_iter().map(|row| [90.0 * row[0], 20.0 * row[1], 0.0]).collect();
            let values: Vec<f32> = draws.column(2).iter().map(|&value| value as f32).collect();
            let lags = Lags::new(&points, 1.0);
            assert_eq!(lags.sizes.iter().sum::<f64>(), (cells * cells) as f64);
            let squared_sum = values.iter().map(|&value| f64::from(value)).sum::<f64>().powi(2);
            assert!((lags.products(&values).iter().sum::<f64>() / squared_sum - 1.0).abs() < 1e-9);
        }
    }
}
