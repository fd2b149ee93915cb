//! The outlines of patches. They cross the Delaunay edges that lead out of a patch, so no two of
//! them can cross each other.

use crate::math::order::median;
use crate::math::sparse::{Csr, Entry};
use crate::space::{Mesh, Point, Sample, Site, triangulate};
use crate::{Progress, Result};
use rayon::prelude::*;
use spade::Triangulation;
use spade::handles::{DirectedEdgeHandle, FixedVertexHandle, VertexHandle};
use std::collections::HashSet;

/// An edge spans a gap in the tissue if it is this many times the spacing at its ends. Among cells
/// at random, one edge in forty is that long.
const GAP: f64 = 2.5;
/// Loose tissue may be this much more widely spaced than is usual. Beyond, it is stray cells.
const LOOSEST: f64 = 3.0;
/// An empty hole of fewer squared spacings is only the room between cells.
const SMALLEST_HOLE: f64 = 6.0;

type Edge<'a> = DirectedEdgeHandle<'a, Site, (), (), ()>;

/// A closed line, anticlockwise for an outline and clockwise for a hole.
pub struct Ring {
    pub corners: Vec<[f64; 2]>,
}

impl Ring {
    /// Negative for a hole.
    pub fn area(&self) -> f64 {
        let [x, y] = self.corners[0];
        let twice = |pair: &[[f64; 2]]| {
            (pair[0][0] - x) * (pair[1][1] - y) - (pair[1][0] - x) * (pair[0][1] - y)
        };
        self.corners.windows(2).map(twice).sum::<f64>() / 2.0
    }

    /// Of a running mean of five corners, since the zigzag between single cells is no real border.
    pub fn length(&self) -> f64 {
        let count = self.corners.len();
        let span = 5.min(count / 6).max(1);
        let step = |index: usize| {
            let (from, to) = (self.corners[index], self.corners[(index + span) % count]);
            (to[0] - from[0]).hypot(to[1] - from[1]) / span as f64
        };
        (0..count).map(step).sum()
    }

    /// From a sample's steps to its coordinates.
    pub(super) fn placed_in(self, sample: &Sample) -> Self {
        let place =
            |corner: [f64; 2]| [0, 1].map(|axis| sample.origin[axis] + sample.step * corner[axis]);
        Self { corners: self.corners.into_iter().map(place).collect() }
    }
}

/// One flat sample, triangulated within a frame of four far points. A site is a distinct position.
pub(super) struct Sheet<'a> {
    mesh: Mesh,
    labels: &'a [Option<usize>],
    /// At each site.
    spacings: Vec<f64>,
}

impl<'a> Sheet<'a> {
    pub fn new(points: &[Point], labels: &'a [Option<usize>]) -> Result<Self> {
        let side = points.iter().fold(1.0, |side: f64, point| side.max(point[0]).max(point[1]));
        let frame = [[0.5, -40.0], [41.0, 0.5], [0.5, 41.0], [-40.0, 0.5]];
        let frame = frame.map(|[x, y]| [x * side, y * side, 0.0]);
        let mut sheet =
            Self { mesh: triangulate(&[points, &frame].concat())?, labels, spacings: Vec::new() };
        let third_nearest = |site: usize| {
            let within = sheet
                .site(site)
                .out_edges()
                .filter(|edge| edge.to().data().cells[0] < labels.len());
            let mut squares: Vec<f64> = within.map(|edge| edge.length_2()).collect();
            squares.sort_unstable_by(f64::total_cmp);
            squares.into_iter().take(3).next_back().map_or(side, f64::sqrt)
        };
        let own: Vec<f64> =
            (0..sheet.mesh.num_vertices()).into_par_iter().map(third_nearest).collect();
        let usual = median(own.iter().copied()).unwrap_or(side).min(side);
        sheet.spacings = own.into_iter().map(|own| own.clamp(usual, LOOSEST * usual)).collect();
        Ok(sheet)
    }

    fn site(&self, site: usize) -> VertexHandle<'_, Site> {
        self.mesh.vertex(FixedVertexHandle::from_index(site))
    }

    /// That of the first cell there. The frame has none.
    fn label(&self, site: VertexHandle<Site>) -> Option<usize> {
        *self.labels.get(site.data().cells[0])?
    }

    fn spans_gap(&self, edge: Edge) -> bool {
        let [from, to] = edge.vertices().map(|site| self.spacings[site.index()]);
        edge.length_2() > (GAP * from.min(to)).powi(2)
    }

    fn joins(&self, edge: Edge) -> bool {
        self.label(edge.from()) == self.label(edge.to()) && !self.spans_gap(edge)
    }

    /// The sites of each connected piece that has a label.
    pub fn pieces(&self, progress: &Progress) -> Result<Vec<Vec<usize>>> {
        let count = self.mesh.num_vertices();
        let graph = Csr::from_rows((count, count), progress, |site, entries| {
            let joining = self.site(site).out_edges().filter(|&edge| self.joins(edge));
            entries.extend(joining.map(|edge| Entry::new(edge.to().index(), 1.0)));
        })?;
        let mut pieces = graph.components(0, |_, _| true);
        pieces.retain(|sites| self.label(self.site(sites[0])).is_some());
        Ok(pieces)
    }

    /// The cells of a piece.
    pub fn cells_at(&self, sites: &[usize]) -> impl Iterator<Item = usize> {
        let label = self.label(self.site(sites[0]));
        let cells = sites.iter().flat_map(|&site| self.site(site).data().cells.clone());
        cells.filter(move |&cell| self.labels[cell] == label)
    }

    /// The outline of a piece, and then its holes.
    pub fn rings(&self, sites: &[usize]) -> Vec<Ring> {
        let (mut seen, mut rings) = (HashSet::new(), Vec::new());
        let edges = sites.iter().flat_map(|&site| self.site(site).out_edges());
        for first in edges.filter(|&edge| !self.joins(edge)) {
            let (mut edge, mut corners, mut holds_others) = (first, Vec::new(), false);
            while seen.insert(edge.fix()) {
                corners.push(self.crossing(edge));
                holds_others |= self.label(edge.to()) != self.label(edge.from());
                edge = self.next_exit(edge);
            }
            let ring = Ring { corners };
            let smallest = SMALLEST_HOLE * self.spacings[first.from().index()].powi(2);
            if ring.corners.len() > 2 && (holds_others || !(-smallest..=0.0).contains(&ring.area()))
            {
                rings.push((ring.area(), ring));
            }
        }
        rings.sort_by(|a, b| b.0.total_cmp(&a.0));
        rings.into_iter().map(|(_, ring)| ring).collect()
    }

    /// The edge by which the line leaves the triangle on the left of `edge`.
    fn next_exit<'e>(&self, edge: Edge<'e>) -> Edge<'e> {
        let exits = [edge.ccw(), edge.next().rev()];
        exits.into_iter().find(|&exit| !self.joins(exit)).unwrap_or(edge.rev())
    }

    /// Halfway to a neighbour, or half a spacing into a gap.
    fn crossing(&self, edge: Edge) -> [f64; 2] {
        let [from, to] = edge.positions();
        let own = self.spacings[edge.from().index()];
        let share =
            if self.spans_gap(edge) { (0.5 * own / edge.length_2().sqrt()).min(0.4) } else { 0.5 };
        [from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)]
    }
}
