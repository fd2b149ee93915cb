//! The cells' positions, in the order that every stage works in.

use crate::math::order::pick;
use ndarray::ArrayView2;
use rayon::prelude::*;
use std::ops::Range;

pub(crate) type Point = [f64; 3];

pub(crate) fn distance(a: Point, b: Point) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

/// Steps across a sample's longest side. Positions are rounded to them, so that neither the unit
/// nor the origin of the coordinates can break a tie between distances.
const STEPS: f64 = (1 << 24) as f64;
/// Steps in a coarse step, which is fine enough for the order of cells and for the penalty.
const COARSE: f64 = 256.0;

/// One sample's run of cells in the layout.
pub(crate) struct Sample {
    pub cells: Range<usize>,
    /// The length of a step in the unit of the coordinates.
    pub step: f64,
    /// The coordinates at zero steps.
    pub origin: Point,
}

/// Cells by sample, then along a Z curve: neighbours are close in memory, and the input's order
/// does not matter.
pub struct Layout {
    /// The input's index of each cell.
    pub(crate) order: Vec<usize>,
    pub(crate) points: Vec<Point>,
    pub(crate) samples: Vec<Sample>,
}

impl Layout {
    /// `coordinates` is cells x 2 or cells x 3, and finite.
    pub fn new(coordinates: ArrayView2<f64>, sample_of: &[usize]) -> Self {
        let mut by_sample: Vec<usize> = (0..sample_of.len()).collect();
        by_sample.sort_by_key(|&cell| sample_of[cell]);
        let (mut order, mut points, mut samples) = (Vec::new(), Vec::new(), Vec::new());
        for cells in by_sample.chunk_by(|&a, &b| sample_of[a] == sample_of[b]) {
            let (mut origin, mut extent) = ([0.0; 3], f64::MIN_POSITIVE * STEPS);
            for (origin, axis) in origin.iter_mut().zip(coordinates.columns()) {
                let values = cells.iter().map(|&cell| axis[cell]);
                *origin = values.clone().fold(f64::MAX, f64::min);
                extent = extent.max(values.fold(f64::MIN, f64::max) - *origin);
            }
            let step = extent / STEPS;
            let place = |&cell: &usize| {
                // Not a half: a regular grid would put whole rows on the rounding boundary.
                let round =
                    |axis: usize, value: &f64| ((value - origin[axis]) / step + 0.4871).floor();
                let point: Point = std::array::from_fn(|axis| {
                    coordinates.get((cell, axis)).map_or(0.0, |value| round(axis, value))
                });
                (z_curve(point), cell, point)
            };
            let mut placed: Vec<_> = cells.par_iter().map(place).collect();
            placed.par_sort_unstable_by_key(|&(key, cell, _)| (key, cell));
            samples.push(Sample { cells: order.len()..order.len() + cells.len(), step, origin });
            order.extend(placed.iter().map(|placed| placed.1));
            points.extend(placed.iter().map(|placed| placed.2));
        }
        Self { order, points, samples }
    }

    pub(crate) fn sample_ranges(&self) -> Vec<Range<usize>> {
        self.samples.iter().map(|sample| sample.cells.clone()).collect()
    }

    /// Some of the cells, which ascend.
    pub(crate) fn select(&self, cells: &[usize]) -> Self {
        let rank = |cell: usize| cells.partition_point(|&other| other < cell);
        let samples = self.samples.iter().map(|sample| Sample {
            cells: rank(sample.cells.start)..rank(sample.cells.end),
            ..*sample
        });
        Self {
            order: pick(&self.order, cells),
            points: pick(&self.points, cells),
            samples: samples.filter(|sample| !sample.cells.is_empty()).collect(),
        }
    }

    /// Positions as shares of their sample's longest side.
    pub(crate) fn unit_positions(&self) -> Vec<[f32; 3]> {
        let unit = |steps: f64| ((steps / COARSE).round() * COARSE / STEPS) as f32;
        self.points.iter().map(|point| point.map(unit)).collect()
    }
}

/// The place of a point along the Z-order (Morton) curve, which keeps near points near in a list.
fn z_curve(point: Point) -> u64 {
    // Puts two zeros between the bits of a number.
    const MASKS: [(u32, u64); 5] = [
        (32, 0x001f_0000_0000_ffff),
        (16, 0x001f_0000_ff00_00ff),
        (8, 0x100f_00f0_0f00_f00f),
        (4, 0x10c3_0c30_c30c_30c3),
        (2, 0x1249_2492_4924_9249),
    ];
    let spread =
        |bits: u64| MASKS.iter().fold(bits, |bits, (shift, mask)| (bits | bits << shift) & mask);
    point.iter().fold(0, |key, steps| key << 1 | spread((steps / COARSE + 0.5) as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_curve_takes_a_bit_of_each_axis_in_turn() {
        for coarse in [[65_536, 0, 1], [12_345, 65_535, 777], [1, 65_536, 43_690_u64]] {
            let bits = (0..17).rev().flat_map(|bit| coarse.map(|axis| (axis >> bit) & 1));
            assert_eq!(
                z_curve(coarse.map(|axis| axis as f64 * COARSE)),
                bits.fold(0, |key, bit| key << 1 | bit)
            );
        }
    }
}
