//! Whether a tissue has any spatial structure: are near cells more alike than distant ones?
//!
//! A cell's excess is its counts less what its depth and its batch's mean profile predict. Without
//! structure, two cells' excesses are unrelated, whatever the depth does across the tissue. Pairs
//! of neighbours show fine structure, and tiles of many cells show faint structure.

mod profiles;

use super::Counts;
use crate::math::order::groups;
use crate::math::parallel::runs;
use crate::math::random::{Generator, Purpose, stream};
use crate::space::LearningSet;
use crate::{Progress, Result};
use profiles::{Batch, Profiles};
use rand::seq::{IndexedRandom, SliceRandom};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// With fewer comparisons, their mean has no reliable error, and real structure could be missed.
const MIN_COMPARISONS: usize = 24;
/// Standard errors that count as structure. Chance reaches them in about 1% of tissues.
const THRESHOLD: f64 = 3.5;
/// The test stops at this many, which most tissues reach within the first round.
const BEYOND_DOUBT: f64 = 6.0;
/// Comparisons between two looks at the result.
const ROUND: usize = 256;
const TILE_SIZES: [usize; 5] = [12, 48, 192, 768, 3072];
/// Random pairs of cells from which the noise of the tiles' statistic is measured.
const NOISE_PAIRS: usize = 8000;

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Structure {
    /// In standard errors, at the scale that shows the most. The test stops once it is clear.
    pub evidence: f64,
    pub is_present: bool,
}

/// `counts` are those of the `cells`, and only `genes` are compared. Absent if the cells are too few.
pub(super) fn test(
    counts: Counts,
    cells: &LearningSet,
    genes: Option<&[usize]>,
    progress: &Progress,
) -> Result<Option<Structure>> {
    // A measurement of the tissue, which should not change with the seed.
    let mut rng = stream(0, Purpose::Structure, 0);
    let comparisons = neighbour_comparisons(cells, &mut rng);
    if comparisons.len() < MIN_COMPARISONS {
        return Ok(None);
    }
    let profiles = Profiles::new(counts, genes, progress)?;
    let mut evidence = among_neighbours(&profiles, &comparisons, progress)?;
    if evidence < BEYOND_DOUBT {
        evidence = evidence.max(among_tiles(&profiles, &cells.batches, &mut rng, progress)?);
    }
    Ok(Some(Structure { evidence, is_present: evidence > THRESHOLD }))
}

/// Two pairs of neighbours from one batch.
type Comparison = [[usize; 2]; 2];

/// A few edges of each cell, matched at random.
fn neighbour_comparisons(cells: &LearningSet, rng: &mut Generator) -> Vec<Comparison> {
    let mut comparisons = Vec::new();
    for batch in groups(&cells.batches) {
        let edges = batch.iter().flat_map(|&cell| {
            let others = cells.tiles.adjacency.row(cell).iter().map(|edge| edge.index());
            let is_listed =
                move |&other: &usize| other > cell && cells.batches[other] == cells.batches[cell];
            others.filter(is_listed).take(3).map(move |other| [cell, other])
        });
        let mut edges: Vec<[usize; 2]> = edges.collect();
        edges.shuffle(rng);
        // A cell on both sides would be compared with itself.
        let are_apart = |[here, there]: &&Comparison| !here.iter().any(|cell| there.contains(cell));
        comparisons.extend(runs(&edges).iter().filter(are_apart));
    }
    comparisons.shuffle(rng);
    comparisons
}

/// For neighbours `a, b` and `c, d`, the product `(a - c) . (b - d)` is zero on average.
fn among_neighbours(
    profiles: &Profiles,
    comparisons: &[Comparison],
    progress: &Progress,
) -> Result<f64> {
    let product = |scratch: &mut Vec<f64>, &[[a, b], [c, d]]: &Comparison| {
        profiles.product(&profiles.difference(a, c), &profiles.difference(b, d), scratch)
    };
    let mut products = Vec::new();
    for round in comparisons.chunks(ROUND) {
        progress.check()?;
        products
            .par_extend(round.par_iter().with_min_len(32).map_init(|| profiles.scratch(), product));
        if standard_errors(&products) > BEYOND_DOUBT {
            break;
        }
    }
    Ok(standard_errors(&products))
}

/// How far their mean is above zero: Student's t, turned into a normal deviate (Wallace 1959).
fn standard_errors(products: &[f64]) -> f64 {
    let (count, sum) = (products.len() as f64, products.iter().sum::<f64>());
    let squares: f64 = products.iter().map(|product| product * product).sum();
    let explained = (sum * sum / (count * squares).max(f64::MIN_POSITIVE)).min(1.0 - 1e-12);
    (-(count - 1.5) * (-explained).ln_1p()).sqrt().copysign(sum)
}

/// The sum of squares between tiles, and what it would be without structure.
#[derive(Clone, Copy, Default)]
struct BetweenTiles {
    observed: f64,
    expected: f64,
    /// Its variance, if the excesses of any two cells were parallel.
    largest_variance: f64,
}

/// An analysis of variance between runs of the layout's curve, which are compact.
fn among_tiles(
    profiles: &Profiles,
    batches: &[usize],
    rng: &mut Generator,
    progress: &Progress,
) -> Result<f64> {
    let mut scales = [BetweenTiles::default(); TILE_SIZES.len()];
    // Of random pairs: their squared products, and the most that those could be.
    let (mut products, mut largest_products) = (0.0, f64::MIN_POSITIVE);
    let mut scratch = profiles.scratch();
    for mut cells in groups(batches) {
        cells.retain(|&cell| profiles.sizes[cell] > 0.0);
        if cells.len() < 2 * TILE_SIZES[0] {
            continue;
        }
        let batch = Batch::new(profiles, &cells);
        // The mean profile has been fitted to each cell a little.
        let noise = |&cell: &usize| {
            batch.product(cell, cell, &mut scratch) / (1.0 - profiles.sizes[cell] / batch.size)
        };
        let noises: Vec<f64> = cells.iter().map(noise).collect();
        for (scale, size) in scales.iter_mut().zip(TILE_SIZES) {
            progress.check()?;
            let tiles = cells.len() / size;
            for tile in (0..tiles).filter(|_| tiles > 1) {
                let run = tile * cells.len() / tiles..(tile + 1) * cells.len() / tiles;
                let (own, noises) = (&cells[run.clone()], &noises[run]);
                let depth: f64 = own.iter().map(|&cell| profiles.sizes[cell]).sum();
                let (noise, share) = (noises.iter().sum::<f64>(), 1.0 - depth / batch.size);
                let pairs = noise * noise - noises.iter().map(|own| own * own).sum::<f64>();
                scale.observed += batch.product_of_pools(own, own, &mut scratch) / depth;
                scale.expected += noise * share / depth;
                scale.largest_variance += 2.0 * pairs * share / (depth * depth);
            }
        }
        let places: Vec<usize> = (0..cells.len()).collect();
        for _ in 0..NOISE_PAIRS * cells.len() / batches.len() {
            let [a, b] = places.choose_multiple_array(rng).expect("a batch has two cells");
            products += batch.product(cells[a], cells[b], &mut scratch).powi(2);
            largest_products += noises[a] * noises[b];
        }
    }
    // A chi-square with that mean and variance, as a normal deviate (Wilson and Hilferty 1931).
    let deviate = |scale: &BetweenTiles| {
        let variance = scale.largest_variance * products / largest_products;
        let spread = variance / (9.0 * scale.expected * scale.expected);
        ((scale.observed / scale.expected).cbrt() - 1.0 + spread) / spread.sqrt()
    };
    Ok(scales.iter().map(deviate).filter(|deviate| deviate.is_finite()).fold(f64::MIN, f64::max))
}
