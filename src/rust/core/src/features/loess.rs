//! Local quadratic regression on one predictor.
//!
//! As in Cleveland's loess, which Seurat and scanpy call, the regression is solved at a few knots
//! and joined by cubics.

use crate::math::order::sorted;
use faer::linalg::solvers::Solve;
use faer::{Col, Mat};

/// The fitted value at each `(x, y)` point.
pub(super) fn loess(points: &[(f64, f64)], span: f64) -> Vec<f64> {
    let xs = sorted(points.iter().map(|point| point.0));
    let (Some(&first), Some(&last)) = (xs.first(), xs.last()) else {
        return Vec::new();
    };
    let margin = 0.005 * (last - first).max(1e-6);
    let mut knots = vec![first - margin, last + margin];
    split(&xs, (knots[0], knots[1]), ((xs.len() as f64 * span * 0.2) as usize).max(1), &mut knots);
    knots.sort_unstable_by(f64::total_cmp);

    let window = ((xs.len() as f64 * span + 1e-5) as usize).max(4).min(xs.len());
    let fits: Vec<_> = knots.iter().map(|&knot| value_and_slope(points, knot, window)).collect();
    let interpolate = |&(x, _): &(f64, f64)| {
        let right = knots.partition_point(|&knot| knot < x);
        let width = knots[right] - knots[right - 1];
        let ((y0, slope0), (y1, slope1)) = (fits[right - 1], fits[right]);
        let t = (x - knots[right - 1]) / width;
        let s = 1.0 - t;
        s * s * (y0 * (1.0 + 2.0 * t) + slope0 * width * t)
            + t * t * (y1 * (1.0 + 2.0 * s) - slope1 * width * s)
    };
    points.iter().map(interpolate).collect()
}

/// Cuts the sorted `xs`, which lie within `bounds`, at medians until no part exceeds `limit`.
fn split(xs: &[f64], bounds: (f64, f64), limit: usize, knots: &mut Vec<f64>) {
    if xs.len() <= limit {
        return;
    }
    let median = xs[(xs.len() - 1) / 2];
    if bounds.0 < median && median < bounds.1 {
        let (lower, upper) = xs.split_at(xs.partition_point(|&x| x < median) + 1);
        knots.push(median);
        split(lower, (bounds.0, median), limit, knots);
        split(upper, (median, bounds.1), limit, knots);
    }
}

fn value_and_slope(points: &[(f64, f64)], knot: f64, window: usize) -> (f64, f64) {
    let mut gaps: Vec<f64> = points.iter().map(|point| (point.0 - knot).abs()).collect();
    // Widened a little, so that a window of tied points keeps some weight.
    let reach = gaps.select_nth_unstable_by(window - 1, f64::total_cmp).1.max(1e-12) * (1.0 + 1e-6);
    let (mut powers, mut targets) = ([0.0; 5], Col::<f64>::zeros(3));
    for &(x, y) in points.iter().filter(|point| (point.0 - knot).abs() < reach) {
        let u = (x - knot) / reach;
        let weight = (1.0 - u.abs().powi(3)).powi(3);
        (0..5).for_each(|power| powers[power] += weight * u.powi(power as i32));
        (0..3).for_each(|power| targets[power] += weight * y * u.powi(power as i32));
    }
    // The ridge makes the fit flat where fewer than three distinct points decide it.
    let ridge = |i: usize, j: usize| if i == j && i > 0 { 1e-10 * powers[0] } else { 0.0 };
    let normal = Mat::from_fn(3, 3, |i, j| powers[i + j] + ridge(i, j));
    let solution = normal.partial_piv_lu().solve(&targets);
    (solution[0], solution[1] / reach)
}
