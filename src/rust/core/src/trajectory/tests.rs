use super::*;
use crate::testing::{correlation, fixture, uniform};
use ndarray::Array2;

fn trajectory(points: &Array2<f32>, roots: &[usize]) -> Trajectory {
    let (progress, k) = (Progress::default(), NonZeroUsize::new(20).unwrap());
    let neighbours = Neighbours::exact(points, k.get());
    let root = most_remote(points.view(), roots, 1, &progress).unwrap();
    let settings = TrajectorySettings { psm_neighbors: k, psm_dims: None, psm_stretch: None };
    find(points.view(), &neighbours, settings, root, 1, &progress).unwrap()
}

/// Points at `place(cell)` along the first axis, with a little noise.
fn along(cells: usize, noise: f32, place: impl Fn(usize) -> f32) -> Array2<f32> {
    uniform((cells, 3), 1) * noise
        + Array2::from_shape_fn((cells, 3), |(cell, axis)| f32::from(axis == 0) * place(cell))
}

fn ranks(cells: usize) -> Vec<f64> {
    (0..cells).map(|cell| cell as f64).collect()
}

#[test]
fn root_and_pseudotime_match_scanpy() {
    let reference = fixture("embedding");
    for name in ["points", "cloud"] {
        let points = reference.matrix(name);
        let found = trajectory(&points, &(0..points.nrows()).collect::<Vec<_>>());
        assert_eq!(found.root, reference.get::<usize>(&format!("{name}.root")));
        let r = correlation(
            &found.pseudotime,
            &reference.get::<Vec<f64>>(&format!("{name}.pseudotime")),
        );
        assert!(r > 0.999_99, "{name}: r = {r}");
    }
}

/// The Python package takes the index within a subsample from 5,000 cells on.
#[test]
fn the_root_of_many_cells_is_the_most_remote_of_them_all() {
    let mut points = uniform((6000, 3), 2);
    points.row_mut(5555).fill(1.2);
    let found = trajectory(&points, &(0..6000).collect::<Vec<_>>());
    assert_eq!((found.root, found.pseudotime[5555]), (5555, 0.0));
}

/// Here the leading eigenvalues are all above scanpy's cut-off of 0.9994.
#[test]
fn a_long_smooth_gradient_keeps_its_main_axis() {
    let found = trajectory(&along(5000, 3.0, |cell| cell as f32), &[0]);
    assert!(correlation(&found.pseudotime, &ranks(5000)) > 0.95);
}

#[test]
fn separate_pieces_are_ordered_within_and_between() {
    let found =
        trajectory(&along(900, 1.0, |cell| (cell + cell / 300 * 150) as f32), &[0]).pseudotime;
    assert!(found.iter().all(|time| (0.0..=1.0).contains(time)));
    assert!(correlation(&found, &ranks(900)) > 0.98);
    assert!(found.chunks(300).all(|piece| correlation(piece, &ranks(300)) > 0.95));
}

#[test]
fn repeated_points_and_repeated_eigenvalues_give_a_finite_pseudotime() {
    let ring = Array2::from_shape_fn((400, 2), |(cell, axis)| {
        (std::f32::consts::TAU * (cell + 100 * axis) as f32 / 400.0).sin()
    });
    let around = trajectory(&ring, &[0]).pseudotime;
    assert!((around[60] - around[340]).abs() < 0.02 && around[200] > 0.95);
    for points in
        [Array2::zeros((300, 2)), along(300, 0.0, |cell| (cell / 100) as f32), uniform((2, 2), 1)]
    {
        assert!(trajectory(&points, &[0]).pseudotime.iter().all(|time| (0.0..=1.0).contains(time)));
    }
}
