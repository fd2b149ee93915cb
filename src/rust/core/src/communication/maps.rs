//! Signalling cell by cell: a cell's own receptor, times the ligand of the cells around it.

use super::spread::Spread;
use super::{Pair, Range};
use crate::features::Counts;
use crate::math::order::{inverse, pick, sorted};
use crate::math::sparse::Csr;
use crate::space::{GraphSettings, Layout, spacing};
use crate::statistics::{ByGene, Lags, Selection};
use crate::{Progress, Result};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// A gene is compared among cells of like depth: a sample has up to this many such sets, with at
/// least so many cells in each.
const DEPTH_SETS: usize = 16;
const CELLS_PER_SET: usize = 50;

/// Fisher's z takes three cells off their number. Patterns as large as the tissue are far from normal,
/// and with three, up to a fifth of unrelated pairs passed.
const LOST_CELLS: f64 = 7.0;

/// How closely a receptor follows the ligand around it.
#[derive(Clone, Copy, Debug)]
pub struct Association {
    pub correlation: f64,
    /// Standard normal if the two are unrelated. NaN if either does not vary.
    pub statistic: f64,
}

/// One sample's cells.
struct Section {
    cells: std::ops::Range<usize>,
    spread: Spread,
    lags: Lags,
    depth_sets: Vec<u8>,
}

/// All values are in the layout's order.
pub struct Maps<'a> {
    layout: &'a Layout,
    graph: Csr,
    sections: Vec<Section>,
    genes: ByGene,
}

/// What the test needs to know of a centred pattern.
struct Pattern {
    /// By section.
    products: Vec<Vec<f64>>,
    cubes: f64,
}

impl<'a> Maps<'a> {
    pub fn new(
        selection: Selection,
        layout: &'a Layout,
        range: Range,
        progress: &Progress,
    ) -> Result<Self> {
        let counts =
            Counts { columns: &pick(selection.counts.columns, &layout.order), ..selection.counts };
        let genes = ByGene::new(Selection { counts, ..selection }, progress)?;
        let graph = layout.graph(&GraphSettings::TOUCHING, progress)?;
        let sections = layout.samples.par_iter().map(|sample| {
            let (points, spacing) =
                (&layout.points[sample.cells.clone()], spacing(&layout.points, &graph, sample));
            let spread = || Spread::new(points, range.in_steps(sample, spacing), progress);
            let (spread, lags) = rayon::join(spread, || Lags::new(points, spacing));
            let depth_sets = depth_sets(&genes.depths[sample.cells.clone()]);
            Ok(Section { cells: sample.cells.clone(), spread: spread?, lags, depth_sets })
        });
        Ok(Self { layout, sections: sections.collect::<Result<_>>()?, graph, genes })
    }

    /// For each of the `columns`, the summed scores of its pairs, in the caller's order of cells.
    pub fn scores(
        &self,
        pairs: &[Pair],
        columns: &[Vec<usize>],
        progress: &Progress,
    ) -> Result<Vec<Vec<f32>>> {
        let places = inverse(&self.layout.order);
        let sum = |column: &Vec<usize>| {
            let mut scores = vec![0.0; places.len()];
            for pair in column.iter().map(|&pair| &pairs[pair]) {
                progress.check()?;
                let received = self.received(&self.level(&pair.ligand), pair.needs_contact);
                for ((score, ligand), receptor) in
                    scores.iter_mut().zip(received).zip(self.level(&pair.receptor))
                {
                    *score += ligand.max(0.0) * receptor;
                }
            }
            Ok(pick(&scores, &places))
        };
        columns.par_iter().map(sum).collect()
    }

    pub fn associations(&self, pairs: &[Pair], progress: &Progress) -> Result<Vec<Association>> {
        progress.begin("Mapping communication")?;
        let (mut by_ligand, mut receptors) = (BTreeMap::<_, Vec<usize>>::new(), BTreeMap::new());
        for (index, pair) in pairs.iter().enumerate() {
            by_ligand.entry((&pair.ligand, pair.needs_contact)).or_default().push(index);
            receptors.insert(&pair.receptor, ());
        }
        let describe = |(subunits, ()): (&'_ Vec<usize>, ())| {
            progress.check()?;
            let level = self.level(subunits);
            let positive: Vec<(usize, f32)> =
                level.iter().copied().enumerate().filter(|own| own.1 > 0.0).collect();
            Ok((subunits.clone(), (positive, self.pattern(&self.centred(level)))))
        };
        let receptors: BTreeMap<Vec<usize>, _> =
            receptors.into_par_iter().map(describe).collect::<Result<_>>()?;
        let of_ligands = by_ligand.into_par_iter().map(|((ligand, needs_contact), indices)| {
            progress.check()?;
            let received =
                self.centred(self.received(&self.centred(self.level(ligand)), needs_contact));
            let pattern = self.pattern(&received);
            let associate = |index: usize| {
                let (positive, own_pattern) = &receptors[&pairs[index].receptor];
                // The receptor needs no centring here, since the other factor is centred.
                let product =
                    positive.iter().map(|&(cell, level)| f64::from(level * received[cell])).sum();
                let binds_itself = ligand.iter().any(|gene| pairs[index].receptor.contains(gene));
                (index, self.association(product, &pattern, own_pattern, binds_itself))
            };
            Ok(indices.into_iter().map(associate).collect::<Vec<_>>())
        });
        let mut found = of_ligands.collect::<Result<Vec<_>>>()?.concat();
        found.sort_by_key(|&(index, _)| index);
        Ok(found.into_iter().map(|(_, association)| association).collect())
    }

    /// Each cell's geometric mean of some genes' logged values.
    fn level(&self, subunits: &[usize]) -> Vec<f32> {
        let mut level = vec![1.0; self.layout.order.len()];
        for &gene in subunits {
            let mut next = vec![0.0; level.len()];
            for (value, cell) in self.genes.entries(gene) {
                let logged = (value as f32).ln_1p();
                next[cell] = level[cell]
                    * if subunits.len() > 1 {
                        logged.powf(1.0 / subunits.len() as f32)
                    } else {
                        logged
                    };
            }
            level = next;
        }
        level
    }

    fn received(&self, ligand: &[f32], needs_contact: bool) -> Vec<f32> {
        if needs_contact {
            let rows = self.graph.iter();
            return rows
                .map(|row| {
                    row.iter().map(|edge| ligand[edge.index()]).sum::<f32>()
                        / row.len().max(1) as f32
                })
                .collect();
        }
        self.sections
            .iter()
            .flat_map(|section| section.spread.mean_around(&ligand[section.cells.clone()]))
            .collect()
    }

    /// Less the mean among a sample's cells of like depth, since deeper cells show more of every gene.
    fn centred(&self, mut values: Vec<f32>) -> Vec<f32> {
        for Section { cells, depth_sets, .. } in &self.sections {
            let (mut sums, mut sizes) = ([0.0; DEPTH_SETS], [0.0; DEPTH_SETS]);
            for (&value, &set) in values[cells.clone()].iter().zip(depth_sets) {
                sums[usize::from(set)] += f64::from(value);
                sizes[usize::from(set)] += 1.0;
            }
            let means: [f32; DEPTH_SETS] =
                std::array::from_fn(|set| (sums[set] / sizes[set]) as f32);
            values[cells.clone()]
                .iter_mut()
                .zip(depth_sets)
                .for_each(|(value, &set)| *value -= means[usize::from(set)]);
        }
        values
    }

    fn pattern(&self, centred: &[f32]) -> Pattern {
        let products = self
            .sections
            .iter()
            .map(|section| section.lags.products(&centred[section.cells.clone()]));
        Pattern {
            products: products.collect(),
            cubes: centred.iter().map(|&value| f64::from(value).powi(3)).sum(),
        }
    }

    fn association(
        &self,
        product: f64,
        a: &Pattern,
        b: &Pattern,
        binds_itself: bool,
    ) -> Association {
        let squares = |pattern: &Pattern| pattern.products.iter().map(|own| own[0]).sum::<f64>();
        let sections = self.sections.iter().zip(a.products.iter().zip(&b.products));
        let variance: f64 = sections.map(|(section, (a, b))| section.lags.variance(a, b)).sum();
        if variance < 1e-12 {
            return Association { correlation: f64::NAN, statistic: f64::NAN };
        }
        // A gene that binds itself meets each neighbour twice.
        let variance = if binds_itself { 2.0 * variance } else { variance };
        let correlation = (product / (squares(a) * squares(b)).sqrt()).clamp(-0.999_999, 0.999_999);
        // Fisher's z, on as many independent cells as would give this variance.
        let independent = 1.0 + squares(a) * squares(b) / variance;
        let z = correlation.atanh() * (independent - LOST_CELLS).max(0.0).sqrt();
        // Two rare genes meet seldom, and then by a lot. Wilson and Hilferty's cube root undoes that skew.
        let skew =
            (a.cubes * b.cubes / self.layout.order.len() as f64 / variance.powf(1.5)).max(1e-6);
        let unskewed = 6.0 / skew * ((1.0 + skew * z / 2.0).cbrt() - 1.0) + skew.min(2.0) / 6.0;
        Association { correlation, statistic: if z > 0.0 { unskewed.min(z) } else { z } }
    }
}

/// Cells of equal depth share a set.
fn depth_sets(depths: &[f64]) -> Vec<u8> {
    let (count, ascending) =
        ((depths.len() / CELLS_PER_SET).clamp(1, DEPTH_SETS), sorted(depths.iter().copied()));
    let limits: Vec<f64> = (1..count).map(|set| ascending[set * depths.len() / count]).collect();
    depths.iter().map(|depth| limits.partition_point(|limit| limit <= depth) as u8).collect()
}
