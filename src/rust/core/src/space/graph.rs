//! The spatial graph. No edge joins two samples.

use super::layout::{Layout, Point};
use super::search::Search;
use super::{alpha, touching};
use crate::math::sparse::{Csr, Entry};
use crate::{Error, Progress, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::num::NonZeroUsize;

/// A radius that gives more was meant in another unit, and its graph would exhaust the memory.
const MAX_MEAN_NEIGHBOURS: usize = 1000;
/// Less than the step from one ring of a square or hexagonal grid to the next.
const NEARLY: f64 = 1.17;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GraphKind {
    Alpha,
    Knn,
    Radius,
    /// The `k` nearest, and any others that are nearly as near. On a grid, those are whole rings.
    Near,
    /// The alpha complex in a plane, and in three dimensions the `k` nearest.
    Touching,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct GraphSettings {
    pub graph: GraphKind,
    pub k: NonZeroUsize,
    /// In the unit of the coordinates; derived from `k` when absent.
    pub radius: Option<f64>,
}

impl GraphSettings {
    /// The graph of pooled bins. The user's own settings are for that of the pools.
    pub(crate) const OF_BINS: Self =
        Self { graph: GraphKind::Near, k: NonZeroUsize::new(6).unwrap(), radius: None };
}

impl Layout {
    /// The symmetric adjacency matrix, without loops, in this layout's order.
    pub(crate) fn graph(&self, settings: &GraphSettings, progress: &Progress) -> Result<Csr> {
        progress.begin("Building the spatial graph")?;
        let parts = self.samples.par_iter().map(|sample| {
            // Two steps of slack keep a neighbour that lay exactly at the radius before rounding.
            let radius = settings.radius.map(|radius| radius / sample.step + 2.0);
            sample_graph(&self.points[sample.cells.clone()], settings, radius, progress)
        });
        let mut parts: Vec<Csr> = parts.collect::<Result<_>>()?;
        for (part, sample) in parts.iter_mut().zip(&self.samples) {
            part.entries
                .iter_mut()
                .for_each(|entry| *entry = Entry::new(entry.index() + sample.cells.start, 1.0));
        }
        let graph = Csr::stacked(self.order.len(), parts);
        if graph.entries.is_empty() {
            return Err(Error::input(
                "No cell has a spatial neighbour.",
                "Raise `radius`, which is in the unit of the coordinates, or check `sample.by`.",
            ));
        }
        graph.symmetrised(progress, f32::max)
    }
}

/// One sample's edges, each in at least one direction.
fn sample_graph(
    points: &[Point],
    settings: &GraphSettings,
    radius: Option<f64>,
    progress: &Progress,
) -> Result<Csr> {
    let (search, k, shape) = (Search::new(points), settings.k.get(), (points.len(), points.len()));
    let edge = |other: usize| Entry::new(other, 1.0);
    match settings.graph {
        GraphKind::Alpha => {
            let radius = radius.map_or_else(|| search.mean_distance(k, progress), Ok)?;
            alpha::skeleton(points, radius, progress)
        }
        GraphKind::Knn => search.nearest_graph(k, progress),
        GraphKind::Touching => touching::edges(points, &search, k, progress),
        GraphKind::Near => Csr::from_rows(shape, progress, |cell, entries| {
            let nearest = search.nearest(cell, 2 * k);
            let reach = nearest[..k.min(nearest.len())].last().map_or(0.0, |last| NEARLY * last.1);
            entries
                .extend(nearest.iter().filter(|other| other.1 <= reach).map(|other| edge(other.0)));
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
