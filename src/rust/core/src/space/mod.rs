//! Positions and the spatial graph. No edge joins two samples.

mod alpha;
mod patch;
mod search;
pub(crate) mod smoothing;

pub(crate) use patch::Patch;

use crate::order::pick;
use crate::sparse::{Csr, Entry};
use crate::{Error, Progress, Result};
use ndarray::ArrayView2;
use rayon::prelude::*;
use search::Search;
use serde::{Deserialize, Serialize};
use std::num::NonZeroUsize;
use std::ops::Range;

type Point = [f64; 3];

/// Steps across a sample's longest side. Positions are rounded to them, so that neither the unit
/// nor the origin of the coordinates can break a tie between distances.
const STEPS: f64 = (1 << 24) as f64;
/// Steps in a coarse step, which is fine enough for the order of cells and for the penalty.
const COARSE: f64 = 256.0;
const MAX_MEAN_NEIGHBOURS: usize = 1000;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GraphKind {
    Alpha,
    Knn,
    Radius,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct GraphSettings {
    pub graph: GraphKind,
    pub k: NonZeroUsize,
    /// In the unit of the coordinates; derived from `k` when absent.
    pub radius: Option<f64>,
}

struct Frame {
    cells: Range<usize>,
    /// The length of a step in the unit of the coordinates.
    step: f64,
}

/// Cells by sample, then along a Z curve: neighbours are close in memory, and the input's order
/// does not matter.
pub struct Layout {
    /// The input's index of each cell.
    pub(crate) order: Vec<usize>,
    points: Vec<Point>,
    frames: Vec<Frame>,
}

impl Layout {
    /// `coordinates` is cells x 2 or cells x 3, and finite.
    pub fn new(coordinates: ArrayView2<f64>, samples: &[usize]) -> Self {
        let mut by_sample: Vec<usize> = (0..samples.len()).collect();
        by_sample.sort_by_key(|&cell| samples[cell]);
        let (mut order, mut points, mut frames) = (Vec::new(), Vec::new(), Vec::new());
        for cells in by_sample.chunk_by(|&a, &b| samples[a] == samples[b]) {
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
            frames.push(Frame { cells: order.len()..order.len() + cells.len(), step });
            order.extend(placed.iter().map(|placed| placed.1));
            points.extend(placed.iter().map(|placed| placed.2));
        }
        Self { order, points, frames }
    }

    pub(crate) fn samples(&self) -> Vec<Range<usize>> {
        self.frames.iter().map(|frame| frame.cells.clone()).collect()
    }

    /// Some of the cells, which ascend.
    pub(crate) fn select(&self, cells: &[usize]) -> Self {
        let rank = |cell: usize| cells.partition_point(|&other| other < cell);
        let frames = self.frames.iter().map(|frame| Frame {
            cells: rank(frame.cells.start)..rank(frame.cells.end),
            step: frame.step,
        });
        Self {
            order: pick(&self.order, cells),
            points: pick(&self.points, cells),
            frames: frames.filter(|frame| !frame.cells.is_empty()).collect(),
        }
    }

    /// Positions as shares of their sample's longest side.
    pub(crate) fn unit_positions(&self) -> Vec<[f32; 3]> {
        let unit = |steps: f64| ((steps / COARSE).round() * COARSE / STEPS) as f32;
        self.points.iter().map(|point| point.map(unit)).collect()
    }

    /// The symmetric adjacency matrix, without loops, in this layout's order.
    pub(crate) fn graph(&self, settings: &GraphSettings, progress: &Progress) -> Result<Csr> {
        progress.begin("Building the spatial graph")?;
        let parts = self.frames.par_iter().map(|frame| {
            // Two steps of slack keep a neighbour that lay exactly at the radius before rounding.
            let radius = settings.radius.map(|radius| radius / frame.step + 2.0);
            sample_graph(&self.points[frame.cells.clone()], settings, radius, progress)
        });
        let mut graph = Csr::empty(self.order.len());
        for (part, frame) in parts.collect::<Result<Vec<_>>>()?.iter().zip(&self.frames) {
            let shift = |entry: &Entry| Entry::new(entry.index() + frame.cells.start, 1.0);
            part.iter().for_each(|row| graph.push_row(row.iter().map(shift)));
        }
        if graph.entries.is_empty() {
            return Err(Error::input(
                "No cell has a spatial neighbour.",
                "Raise `radius`, which is in the unit of the coordinates, or check `sample.by`.",
            ));
        }
        graph.symmetrised(progress, f32::max)
    }
}

fn z_curve(point: Point) -> u64 {
    let coarse = point.map(|steps| (steps / COARSE).round() as u64);
    let bits = (0..17).rev().flat_map(|bit| coarse.map(|axis| (axis >> bit) & 1));
    bits.fold(0, |key, bit| key << 1 | bit)
}

/// One sample's edges, each in at least one direction.
fn sample_graph(
    points: &[Point],
    settings: &GraphSettings,
    radius: Option<f64>,
    progress: &Progress,
) -> Result<Csr> {
    let (search, k, shape) = (Search::new(points)?, settings.k.get(), (points.len(), points.len()));
    let edge = |other: usize| Entry::new(other, 1.0);
    match settings.graph {
        GraphKind::Alpha => {
            let radius = radius.map_or_else(|| search.mean_distance(k, progress), Ok)?;
            alpha::skeleton(points, radius, progress)
        }
        GraphKind::Knn => Csr::from_rows(shape, progress, |cell, entries| {
            entries.extend(search.nearest(cell, k).into_iter().map(|(other, _)| edge(other)));
        }),
        GraphKind::Radius => {
            let radius = radius.unwrap_or_else(|| search.radius_holding(k));
            let mean = search.mean_count_within(radius);
            if mean > MAX_MEAN_NEIGHBOURS {
                return Err(Error::input(
                    format!(
                        "The radius gives a cell about {mean} neighbours; the limit is {MAX_MEAN_NEIGHBOURS}."
                    ),
                    "Lower `radius`, which is in the unit of the coordinates, or use `graph = \"knn\"`.",
                ));
            }
            Csr::from_rows(shape, progress, |cell, entries| {
                entries.extend(search.within(cell, radius).map(edge));
            })
        }
    }
}

#[cfg(test)]
mod tests;
