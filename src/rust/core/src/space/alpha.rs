//! The edges of a two-dimensional alpha complex.

use super::Point;
use crate::math::sparse::{Csr, Entry};
use crate::{Error, Progress, Result};
use spade::{DelaunayTriangulation, HasPosition, Point2, Triangulation};

pub(crate) type Mesh = DelaunayTriangulation<Site>;

pub(crate) struct Site {
    position: Point2<f64>,
    /// The cells at this position.
    pub cells: Vec<usize>,
}

impl HasPosition for Site {
    type Scalar = f64;

    fn position(&self) -> Point2<f64> {
        self.position
    }
}

/// As seen from above.
pub(crate) fn triangulate(points: &[Point]) -> Result<Mesh> {
    let mut cells: Vec<usize> = (0..points.len()).collect();
    cells.sort_by_key(|&cell| points[cell].map(f64::to_bits));
    let sites = cells.chunk_by(|&a, &b| points[a] == points[b]).map(|cells| {
        let [x, y, _] = points[cells[0]];
        Site { position: Point2::new(x, y), cells: cells.to_vec() }
    });
    Mesh::bulk_load(sites.collect()).map_err(Error::internal)
}

/// Delaunay edges whose alpha is at most `radius`. A cell at a position already taken is joined
/// to the first cell there and to that cell's neighbours.
pub(super) fn skeleton(points: &[Point], radius: f64, progress: &Progress) -> Result<Csr> {
    let mesh = triangulate(points)?;
    progress.check()?;

    let mut edges = Vec::new();
    let mut join = |cells: &[usize], first: usize| {
        edges.extend(cells.iter().map(|&cell| (cell, Entry::new(first, 1.0))));
    };
    for site in mesh.vertices() {
        join(&site.data().cells[1..], site.data().cells[0]);
    }
    for edge in mesh.undirected_edges() {
        let sides = [edge.as_directed(), edge.as_directed().rev()];
        let [a, b] = edge.positions();
        let inside_diametral_circle =
            |c: Point2<f64>| (a.x - c.x) * (b.x - c.x) + (a.y - c.y) * (b.y - c.y) < 0.0;
        let opposite = sides.map(|side| side.opposite_position());
        let squared_alpha = if opposite.into_iter().flatten().any(inside_diametral_circle) {
            let triangles = sides.iter().filter_map(|side| side.face().as_inner());
            triangles.map(|triangle| triangle.circumcircle().1).fold(f64::MAX, f64::min)
        } else {
            edge.length_2() / 4.0
        };
        if squared_alpha <= radius * radius {
            sides
                .iter()
                .for_each(|side| join(&side.from().data().cells, side.to().data().cells[0]));
        }
    }
    Ok(Csr::from_pairs((points.len(), points.len()), edges.iter().copied()))
}
