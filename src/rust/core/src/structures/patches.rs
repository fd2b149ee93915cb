//! Connected patches of cells with one label.

use super::outline::{Ring, Sheet};
use crate::math::order::pick;
use crate::space::{GraphSettings, Layout, Sample};
use crate::{Progress, Result};
use rayon::prelude::*;

pub struct Patch {
    /// In the caller's numbering.
    pub cells: Vec<usize>,
    /// The outline, and then any holes. A patch in three dimensions has none.
    pub rings: Vec<Ring>,
}

/// Those with at least `min_cells` cells.
pub fn patches(
    layout: &Layout,
    labels: &[Option<usize>],
    min_cells: usize,
    progress: &Progress,
) -> Result<Vec<Patch>> {
    progress.begin("Finding patches")?;
    let labels = pick(labels, &layout.order);
    let mut patches = if layout.points.iter().all(|point| point[2] == 0.0) {
        let samples = layout
            .samples
            .par_iter()
            .map(|sample| flat_patches(layout, sample, &labels, min_cells, progress));
        samples.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()
    } else {
        solid_patches(layout, &labels, min_cells, progress)?
    };
    patches.iter_mut().for_each(|patch| patch.cells = pick(&layout.order, &patch.cells));
    Ok(patches)
}

fn flat_patches(
    layout: &Layout,
    sample: &Sample,
    labels: &[Option<usize>],
    min_cells: usize,
    progress: &Progress,
) -> Result<Vec<Patch>> {
    let sheet = Sheet::new(&layout.points[sample.cells.clone()], &labels[sample.cells.clone()])?;
    let trace = |sites: Vec<usize>| {
        let cells: Vec<usize> =
            sheet.cells_at(&sites).map(|cell| cell + sample.cells.start).collect();
        (cells.len() >= min_cells).then(|| {
            progress.check()?;
            let rings = sheet.rings(&sites).into_iter().map(|ring| ring.placed_in(sample));
            Ok(Patch { cells, rings: rings.collect() })
        })
    };
    sheet.pieces(progress)?.into_par_iter().filter_map(trace).collect()
}

fn solid_patches(
    layout: &Layout,
    labels: &[Option<usize>],
    min_cells: usize,
    progress: &Progress,
) -> Result<Vec<Patch>> {
    let graph = layout.graph(&GraphSettings::TOUCHING, progress)?;
    let pieces = graph.components(0, |cell, edge| labels[edge.index()] == labels[cell]);
    let kept =
        pieces.into_iter().filter(|cells| cells.len() >= min_cells && labels[cells[0]].is_some());
    Ok(kept.map(|cells| Patch { cells, rings: Vec::new() }).collect())
}
