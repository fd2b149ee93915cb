//! The unusual neighbourhoods of a large tissue, which a sample drawn by chance would miss.

use super::{Scale, Source};
use crate::math::dense::matrix;
use crate::math::order::inverse;
use crate::math::outliers::{Blends, unusual_rows};
use crate::math::random::{Purpose, stream};
use crate::space::Layout;
use crate::{Progress, Result};
use rand::Rng;
use rayon::prelude::*;

/// Cells along the layout's curve that are taken together. A follicle or an islet fills a few.
const RUN: usize = 32;
/// Genes are added, with random signs, into this many sums (a count sketch).
const WIDTH: usize = 48;
const GAUGED_CELLS: usize = 4000;
const BLOCK: usize = 65_536;

/// Up to `count` cells, by their place in the layout, in the middle of the most unusual runs.
pub(crate) fn unusual_places(
    source: &dyn Source,
    layout: &Layout,
    count: usize,
    seed: i32,
    progress: &Progress,
) -> Result<Vec<usize>> {
    let (places, runs) = (inverse(&layout.order), layout.order.len().div_ceil(RUN));
    let genes = gene_slots(source, places.len(), progress)?;
    // The last column holds each run's size.
    let mut sums = vec![[0.0_f32; WIDTH + 1]; runs];
    for (block, places) in places.chunks(BLOCK).enumerate() {
        progress.report("Looking for rare tissue", block, layout.order.len().div_ceil(BLOCK))?;
        source.visit(&Vec::from_iter((block * BLOCK..).take(places.len())), &mut |counts| {
            let sketch = |cell: usize| {
                let mut own = [0.0; WIDTH + 1];
                for (gene, value) in counts.cell(cell) {
                    own[genes[gene].0] += genes[gene].1 * value as f32;
                    own[WIDTH] += value as f32;
                }
                own[WIDTH] = if counts.matrix.scale == Scale::Counts { own[WIDTH] } else { 1.0 };
                own
            };
            let cells: Vec<_> = (0..places.len()).into_par_iter().map(sketch).collect();
            for (place, own) in places.iter().zip(cells) {
                sums[place / RUN].iter_mut().zip(own).for_each(|(sum, term)| *sum += term);
            }
            Ok(())
        })?;
    }
    // A shallow run is drawn to the mean, so that its noise does not pass for being unusual.
    let all =
        |column: usize| sums.iter().map(|run| f64::from(run[column])).sum::<f64>() / runs as f64;
    let usual: [f32; WIDTH + 1] = std::array::from_fn(|column| all(column) as f32);
    let shares = sums.iter().flat_map(|run| {
        let size = (run[WIDTH] + 0.5 * usual[WIDTH]).max(f32::MIN_POSITIVE);
        (0..WIDTH).map(move |column| (run[column] + 0.5 * usual[column]) / size)
    });
    let shares = matrix((runs, WIDTH), shares.collect());
    let unusual = unusual_rows(shares.view(), count, Blends::AreUnusual, seed, progress)?;
    Ok(unusual.into_iter().map(|run| (run * RUN + RUN / 2).min(places.len() - 1)).collect())
}

/// For each gene, its sum in the sketch and its factor there: a sign over its deviation.
fn gene_slots(source: &dyn Source, cells: usize, progress: &Progress) -> Result<Vec<(usize, f32)>> {
    let (mut slots, mut rng) = (Vec::new(), stream(0, Purpose::Sketch, 3));
    source.visit(
        &Vec::from_iter((0..cells).step_by(cells.div_ceil(GAUGED_CELLS))),
        &mut |counts| {
            let squares = counts.gene_sums(progress, |_, _, value| [value * value])?;
            // A gene that only rare tissue has may be missing from these cells.
            let floor =
                0.1 * squares.iter().map(|[square]| square).sum::<f64>() / squares.len() as f64;
            let slot = |(gene, [square]): (usize, &[f64; 1])| {
                let size = (square + floor).max(1e-30).sqrt().recip() as f32;
                (gene % WIDTH, if rng.random() { size } else { -size })
            };
            slots = squares.iter().enumerate().map(slot).collect();
            Ok(())
        },
    )?;
    Ok(slots)
}
