use super::*;
use crate::Error;
use crate::testing::{fixture, settings, uniform};
use std::collections::BTreeSet;

type Edges = BTreeSet<(usize, usize)>;

/// Each edge once, by the input's indices.
fn edges(
    coordinates: &Array2<f64>,
    samples: &[usize],
    kind: &str,
    k: usize,
    radius: Option<f64>,
) -> Edges {
    let layout = Layout::new(coordinates.view(), samples);
    let graph = layout
        .graph(&settings!("graph": kind, "k": k, "radius": radius), &Progress::default())
        .unwrap();
    assert_eq!(graph, graph.transposed());
    let order = &layout.order;
    let pairs = graph
        .iter()
        .enumerate()
        .flat_map(|(row, edges)| edges.iter().map(move |edge| (order[row], order[edge.index()])));
    pairs.inspect(|(a, b)| assert_ne!(a, b)).filter(|(a, b)| a < b).collect()
}

fn degree(edges: &Edges, cell: usize) -> usize {
    edges.iter().filter(|&&(a, b)| a == cell || b == cell).count()
}

fn square_grid(side: usize) -> Array2<f64> {
    Array2::from_shape_fn((side * side, 2), |(cell, axis)| [cell % side, cell / side][axis] as f64)
}

#[test]
fn alpha_edges_match_gudhi() {
    let reference = fixture("graph");
    let points = reference.precise("points");
    for k in [3, 15] {
        let found = edges(&points, &vec![0; points.nrows()], "alpha", k, None);
        assert_eq!(found, reference.get::<Edges>(&format!("alpha.{k}")));
    }
}

#[test]
fn knn_and_radius_edges_match_brute_force_in_two_and_three_dimensions() {
    for dims in [2, 3] {
        let points = uniform((200, dims), 3).mapv(f64::from);
        let gap = |a: usize, b: usize| (&points.row(a) - &points.row(b)).pow2().sum().sqrt();
        let pairs = || (0..200).flat_map(|b| (0..b).map(move |a| (a, b)));
        let close: Edges = pairs().filter(|&(a, b)| gap(a, b) <= 0.3).collect();
        assert_eq!(edges(&points, &[0; 200], "radius", 1, Some(0.3)), close);
        let is_near = |a, b| (0..200).filter(|&other| gap(a, other) < gap(a, b)).count() <= 4;
        let near: Edges = pairs().filter(|&(a, b)| is_near(a, b) || is_near(b, a)).collect();
        assert_eq!(edges(&points, &[0; 200], "knn", 4, None), near);
    }
}

#[test]
fn a_hexagonal_grid_has_six_and_twelve_neighbours() {
    let mut points = square_grid(40);
    for mut point in points.rows_mut() {
        (point[0], point[1]) = (point[0] + point[1] % 2.0 / 2.0, point[1] * 0.75_f64.sqrt());
    }
    assert_eq!(degree(&edges(&points, &[0; 1600], "alpha", 15, None), 820), 6);
    assert_eq!(degree(&edges(&points, &[0; 1600], "radius", 12, None), 820), 12);
    assert_eq!(degree(&edges(&points, &[0; 1600], "radius", 12, Some(1.0)), 820), 6);
}

#[test]
fn unit_and_origin_do_not_change_the_edges_of_a_grid() {
    let points = square_grid(65);
    for kind in ["alpha", "knn", "radius"] {
        let of = |points: &Array2<f64>| edges(points, &[0; 65 * 65], kind, 6, None);
        assert_eq!(of(&(&points * 1e-6)), of(&points));
        assert_eq!(of(&(&points * 0.37 + 1e7)), of(&points));
    }
}

#[test]
fn no_edge_crosses_samples() {
    let points = uniform((300, 2), 4).mapv(f64::from);
    // The last three samples have three cells, two cells and one.
    let samples: Vec<usize> = (0..294).map(|cell| cell % 3).chain([3, 3, 3, 4, 4, 5]).collect();
    for kind in ["alpha", "knn", "radius"] {
        let found = edges(&points, &samples, kind, 6, None);
        assert!(found.iter().all(|&(a, b)| samples[a] == samples[b]));
        assert!(found.contains(&(297, 298)), "{kind}");
    }
}

#[test]
fn every_cell_on_a_line_or_in_a_pile_has_a_neighbour() {
    let line = Array2::from_shape_fn((300, 2), |(cell, axis)| (cell * axis) as f64);
    let piles =
        Array2::from_shape_fn((300, 2), |(cell, axis)| [cell % 2, cell % 4 / 2][axis] as f64);
    for points in [line, piles, Array2::zeros((300, 2))] {
        for kind in ["alpha", "knn", "radius"] {
            let found = edges(&points, &[0; 300], kind, 6, None);
            assert!((0..300).all(|cell| degree(&found, cell) > 0), "{kind}");
        }
    }
}

#[test]
fn a_radius_that_joins_nothing_or_everything_is_refused() {
    let layout = Layout::new(square_grid(50).view(), &[0; 2500]);
    for radius in [0.5, 1000.0] {
        let refused = layout
            .graph(&settings!("graph": "radius", "k": 1, "radius": radius), &Progress::default());
        assert!(matches!(refused, Err(Error::Input { .. })));
    }
}
