//! Which cells touch, in any unit, and how far apart they usually lie.

use super::layout::{Point, Sample, distance};
use super::search::Search;
use super::{GraphKind, GraphSettings, alpha};
use crate::math::order::{median, pick};
use crate::math::sparse::{Csr, Entry};
use crate::{Progress, Result};
use std::num::NonZeroUsize;

/// Cells whose edges are measured. More would barely move a median.
const PROBES: usize = 10_000;
/// Serial sections are parted by a gap in z of this share of the usual step to the next section.
const SECTION_GAP: f64 = 0.3;

impl GraphSettings {
    /// Six is the first ring of a hexagonal grid.
    pub const TOUCHING: Self =
        Self { graph: GraphKind::Touching, k: NonZeroUsize::new(6).unwrap(), radius: None };
}

/// One sample's edges. Delaunay edges never jump over a thin layer, but they need a plane.
pub(super) fn edges(
    points: &[Point],
    search: &Search,
    k: usize,
    progress: &Progress,
) -> Result<Csr> {
    if points.iter().all(|point| point[2] == 0.0) {
        return alpha::skeleton(points, search.mean_distance(k, progress)?, progress);
    }
    let nearest = search.nearest_graph(k, progress)?;
    let mut pairs: Vec<(usize, Entry)> = nearest.pairs().collect();
    for cells in stacked_sections(points, &nearest) {
        let flat: Vec<Point> = pick(points, &cells).iter().map(|&[x, y, _]| [x, y, 0.0]).collect();
        let within = edges(&flat, &Search::new(&flat), k, progress)?;
        let renumber =
            |(cell, edge): (usize, Entry)| (cells[cell], Entry::new(cells[edge.index()], 1.0));
        pairs.extend(within.pairs().map(renumber));
    }
    Ok(Csr::from_pairs((points.len(), points.len()), pairs.iter().copied()))
}

/// The cells of each section, if the sections lie so close that a cell's nearest neighbours are all
/// above and below it. Otherwise none.
fn stacked_sections(points: &[Point], nearest: &Csr) -> Vec<Vec<usize>> {
    let is_sideways = |(cell, edge): &(usize, Entry)| is_level(points[*cell], points[edge.index()]);
    if 2 * nearest.pairs().filter(is_sideways).count() >= nearest.entries.len() {
        return Vec::new();
    }
    let rises = nearest
        .iter()
        .zip(points)
        .filter_map(|(row, own)| Some((points[row.first()?.index()][2] - own[2]).abs()));
    let gap = SECTION_GAP * median(rises).unwrap_or(0.0);
    let mut cells: Vec<usize> = (0..points.len()).collect();
    cells.sort_by(|&a, &b| points[a][2].total_cmp(&points[b][2]));
    cells.chunk_by(|&a, &b| points[b][2] - points[a][2] <= gap).map(<[usize]>::to_vec).collect()
}

fn is_level(a: Point, b: Point) -> bool {
    (a[0] - b[0]).hypot(a[1] - b[1]) > (a[2] - b[2]).abs()
}

/// The median length of a sample's level edges, in steps. `points` are those of the whole layout.
pub(crate) fn spacing(points: &[Point], graph: &Csr, sample: &Sample) -> f64 {
    let probes = sample.cells.clone().step_by(sample.cells.len().div_ceil(PROBES));
    let ends = probes.flat_map(|cell| {
        graph.row(cell).iter().map(move |edge| (points[cell], points[edge.index()]))
    });
    median(ends.filter(|&(a, b)| is_level(a, b)).map(|(a, b)| distance(a, b))).unwrap_or(1.0)
}
