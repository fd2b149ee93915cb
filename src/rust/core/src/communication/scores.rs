//! CellChat's scores of ligand-receptor pairs between groups of cells (Jin et al. 2021), with a
//! permutation test.

use super::Pair;
use super::average::{Average, Averager, Sorted};
use crate::features::Counts;
use crate::math::order::{group_sizes, pick};
use crate::math::random::{Purpose, stream};
use crate::statistics::{ByGene, Selection};
use crate::{Error, Progress, Result};
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::Deserialize;
use std::sync::atomic::{AtomicU32, Ordering};

/// The level at which the Hill function gives a half.
const HALF_SATURATION: f64 = 0.5;

/// For each selected cell, one of at most 256 groups, and its sample.
pub struct Design<'a> {
    pub labels: &'a [usize],
    pub samples: &'a [usize],
    /// The `(source, target)` groups that may communicate.
    pub routes: &'a [(usize, usize)],
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestSettings {
    pub average: Average,
    /// The logged value that is level 1. `None` takes the selection's largest.
    pub scale: Option<f64>,
    /// With none, every p-value is 1.
    pub n_permutations: usize,
    pub seed: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signal {
    pub pair: usize,
    pub source: usize,
    pub target: usize,
    pub score: f64,
    pub p_value: f64,
}

/// What one group brings to one pair.
#[derive(Clone, Copy)]
struct Side {
    ligand: f64,
    receptor: f64,
    modulation: f64,
}

fn hill(level: f64) -> f64 {
    level / (HALF_SATURATION + level)
}

fn score(source: Side, target: Side) -> f64 {
    hill(source.ligand * target.receptor) * source.modulation * target.modulation
}

impl Pair {
    fn genes(&self) -> impl Iterator<Item = usize> {
        let cofactors =
            [&self.agonists, &self.antagonists, &self.co_activators, &self.co_inhibitors];
        [&self.ligand, &self.receptor].into_iter().chain(cofactors).flatten().copied()
    }

    /// `levels` holds each gene's average in each group.
    fn sides(&self, levels: &[Vec<f64>], groups: usize) -> Vec<Side> {
        let side = |group: usize| {
            let product = |genes: &[usize], term: fn(f64) -> f64| -> f64 {
                genes.iter().map(|&gene| term(levels[gene][group])).product()
            };
            let complex = |genes: &[usize]| match genes {
                &[gene] => levels[gene][group],
                _ => product(genes, |level| level).powf(1.0 / genes.len() as f64),
            };
            Side {
                ligand: complex(&self.ligand),
                receptor: complex(&self.receptor)
                    * product(&self.co_activators, |level| 1.0 + level)
                    / product(&self.co_inhibitors, |level| 1.0 + level),
                modulation: product(&self.agonists, |level| 1.0 + hill(level))
                    * product(&self.antagonists, |level| 1.0 - hill(level)),
            }
        };
        (0..groups).map(side).collect()
    }
}

/// Which of `genes` genes the pairs name.
fn named_by<'a>(pairs: impl Iterator<Item = &'a Pair>, genes: usize) -> Vec<bool> {
    let mut named = vec![false; genes];
    pairs.flat_map(Pair::genes).for_each(|gene| named[gene] = true);
    named
}

/// Every score above zero, by pair. The selection holds all of the database's genes, since its
/// largest value may set the scale.
pub fn signals(
    selection: Selection,
    design: &Design,
    pairs: &[Pair],
    settings: TestSettings,
    progress: &Progress,
) -> Result<Vec<Signal>> {
    let mut order: Vec<usize> = (0..selection.counts.cells()).collect();
    order.sort_by_key(|&cell| design.samples[cell]);
    let narrow = |&cell: &usize| u8::try_from(design.labels[cell]).map_err(Error::internal);
    let labels: Vec<u8> = order.iter().map(narrow).collect::<Result<_>>()?;
    let counts = Counts { columns: &pick(selection.counts.columns, &order), ..selection.counts };
    let sizes = group_sizes(design.labels);
    let (averager, mut genes) =
        sorted_genes(Selection { counts, ..selection }, pairs, sizes, settings, progress)?;
    progress.begin("Scoring communication")?;
    let levels = |genes: &[Option<Sorted>], labels: &[u8]| -> Result<Vec<Vec<f64>>> {
        let level = |gene: &Option<Sorted>| {
            progress.check()?;
            Ok(gene.as_ref().map(|gene| averager.levels(gene, labels)).unwrap_or_default())
        };
        genes.iter().map(level).collect()
    };

    let (observed, mut signals) = (levels(&genes, &labels)?, Vec::new());
    for (pair, parts) in pairs.iter().enumerate() {
        let sides = parts.sides(&observed, averager.groups());
        let scored = design.routes.iter().map(|&(source, target)| Signal {
            pair,
            source,
            target,
            score: score(sides[source], sides[target]),
            p_value: 1.0,
        });
        signals.extend(scored.filter(|signal| signal.score > 0.0));
    }

    // A pair that scores nothing needs no test, which spares most genes the permutations.
    let by_pair = || signals.chunk_by(|a, b| a.pair == b.pair);
    let needed = named_by(by_pair().map(|signals| &pairs[signals[0].pair]), genes.len());
    genes.iter_mut().zip(needed).for_each(|(gene, needed)| *gene = gene.take().filter(|_| needed));
    let matched: Vec<AtomicU32> = signals.iter().map(|_| AtomicU32::new(0)).collect();
    let permutations = if signals.is_empty() { 0 } else { settings.n_permutations };
    let sample_sizes = group_sizes(design.samples);
    (0..permutations).into_par_iter().try_for_each(|index| -> Result<()> {
        let (mut rng, mut start) = (stream(settings.seed, Purpose::Permutations, index), 0);
        let mut labels = labels.clone();
        for size in &sample_sizes {
            labels[start..start + size].shuffle(&mut rng);
            start += size;
        }
        let (levels, mut counters) = (levels(&genes, &labels)?, matched.iter());
        for signals in by_pair() {
            let sides = pairs[signals[0].pair].sides(&levels, averager.groups());
            for (signal, counter) in signals.iter().zip(&mut counters) {
                // A tie, even one that rounding has split, counts against the signal.
                if score(sides[signal.source], sides[signal.target]) >= signal.score * (1.0 - 1e-12)
                {
                    counter.fetch_add(1, Ordering::Relaxed);
                }
            }
        }
        Ok(())
    })?;
    for (signal, matched) in signals.iter_mut().zip(matched) {
        signal.p_value = f64::from(matched.into_inner() + 1) / (permutations + 1) as f64;
    }
    Ok(signals)
}

/// The average for groups of these `sizes`, and the genes that the pairs name, ready for it.
fn sorted_genes(
    selection: Selection,
    pairs: &[Pair],
    sizes: Vec<usize>,
    settings: TestSettings,
    progress: &Progress,
) -> Result<(Averager, Vec<Option<Sorted>>)> {
    let (values, genes) = (ByGene::new(selection, progress)?, selection.genes.len());
    let peak = |gene| values.entries(gene).fold(0.0, |peak: f64, entry| peak.max(entry.0));
    let largest = || (0..genes).into_par_iter().map(peak).reduce(|| 0.0, f64::max).ln_1p();
    let scale = settings.scale.unwrap_or_else(largest).max(f64::MIN_POSITIVE);
    let averager = Averager::new(settings.average, sizes, scale);
    let sorted = named_by(pairs.iter(), genes).into_par_iter().enumerate().map(|(gene, named)| {
        progress.check()?;
        Ok(named.then(|| averager.prepare(&values, gene)))
    });
    let sorted = sorted.collect::<Result<_>>()?;
    Ok((averager, sorted))
}
