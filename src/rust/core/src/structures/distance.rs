//! Each cell's distance to the border of a region.

use crate::math::order::{inverse, pick};
use crate::math::parallel::blocks;
use crate::space::{Layout, Point, Search};
use crate::{Progress, Result};
use rayon::prelude::*;

/// In the unit of the coordinates, and negative inside. It is NaN for a cell that is on neither
/// side, and throughout a sample that has only one side.
pub fn signed_distances(
    layout: &Layout,
    is_inside: &[Option<bool>],
    progress: &Progress,
) -> Result<Vec<f64>> {
    progress.begin("Measuring distances")?;
    let sides = pick(is_inside, &layout.order);
    let samples = layout.samples.par_iter().map(|sample| {
        let (points, sides) = (&layout.points[sample.cells.clone()], &sides[sample.cells.clone()]);
        let in_steps = within_sample(points, sides, progress)?;
        Ok(in_steps.into_iter().map(|steps| steps * sample.step).collect())
    });
    let distances = samples.collect::<Result<Vec<Vec<f64>>>>()?.concat();
    Ok(pick(&distances, &inverse(&layout.order)))
}

fn within_sample(
    points: &[Point],
    sides: &[Option<bool>],
    progress: &Progress,
) -> Result<Vec<f64>> {
    let on_side = |side: bool| -> Vec<Point> {
        points
            .iter()
            .zip(sides)
            .filter(|(_, own)| **own == Some(side))
            .map(|(point, _)| *point)
            .collect()
    };
    let (inside, outside) = (on_side(true), on_side(false));
    if inside.is_empty() || outside.is_empty() {
        return Ok(vec![f64::NAN; points.len()]);
    }
    let (inside, outside) = rayon::join(|| Search::new(&inside), || Search::new(&outside));
    let spacing = if inside.len() > outside.len() { &inside } else { &outside }.radius_holding(3);
    // The border runs between the cells of the two sides, half a spacing short of the nearest one.
    let to_border = |other_side: &Search, cell: usize| {
        let to_cell = other_side.nearest_to(points[cell]).1;
        to_cell - to_cell.min(spacing) / 2.0
    };
    let parts = blocks(points.len(), 4096).map(|cells| {
        progress.check()?;
        let signed = |cell: usize| match sides[cell] {
            Some(true) => -to_border(&outside, cell),
            Some(false) => to_border(&inside, cell),
            None => f64::NAN,
        };
        Ok(cells.map(signed).collect())
    });
    Ok(parts.collect::<Result<Vec<Vec<f64>>>>()?.concat())
}
