//! Products of cells' expression profiles, which visit only the stored values.

use crate::features::{Counts, Scale};
use crate::{Progress, Result};
use rayon::prelude::*;

/// The cells' values, on a scale on which pooling them is adding them up.
pub(super) struct Profiles<'a> {
    counts: Counts<'a>,
    /// What a cell adds to the size of its pool: its total count, or 1 if it is scaled.
    pub sizes: Vec<f64>,
    /// One over each gene's variance, or zero for a gene that is left out.
    weights: Vec<f64>,
}

/// A sum of cells, each times a factor.
type Blend = [(usize, f64)];

impl<'a> Profiles<'a> {
    pub fn new(counts: Counts<'a>, genes: Option<&[usize]>, progress: &Progress) -> Result<Self> {
        let size = |cell| match counts.matrix.scale {
            Scale::Counts => counts.cell(cell).map(|(_, value)| value).sum(),
            Scale::Logged | Scale::Scaled => 1.0,
        };
        let sizes: Vec<f64> = (0..counts.cells()).into_par_iter().map(size).collect();
        let all: f64 = sizes.iter().sum();
        let sums = counts
            .gene_sums(progress, |cell, _, value| [value, value * value / sizes[cell], 1.0])?;
        let weight = |&[sum, squares, detections]: &[f64; 3]| {
            // Two neighbours that happen to share a rare gene must not outweigh the rest.
            let rarity = 1.0 + 0.05 * counts.cells() as f64 / detections;
            let spread = squares - sum * sum / all;
            if spread > 1e-9 * squares { 1.0 / (spread * rarity) } else { 0.0 }
        };
        let mut weights = vec![0.0; sums.len()];
        match genes {
            Some(genes) => genes.iter().for_each(|&gene| weights[gene] = weight(&sums[gene])),
            None => weights = sums.iter().map(weight).collect(),
        }
        Ok(Self { counts, sizes, weights })
    }

    /// A zero for each gene.
    pub fn scratch(&self) -> Vec<f64> {
        vec![0.0; self.weights.len()]
    }

    /// One cell's shares less another's, over the counting error. Nothing if either is empty.
    pub fn difference(&self, a: usize, b: usize) -> [(usize, f64); 2] {
        let (first, second) = (self.sizes[a], self.sizes[b]);
        let scale = (first * second * (first + second)).sqrt().max(f64::MIN_POSITIVE);
        let factor = |size: f64| if first * second > 0.0 { size / scale } else { 0.0 };
        [(a, factor(second)), (b, -factor(first))]
    }

    fn terms(&self, blend: &Blend, mut visit: impl FnMut(usize, f64)) {
        for &(cell, factor) in blend {
            self.counts.cell(cell).for_each(|(gene, value)| visit(gene, value * factor));
        }
    }

    /// Weighted by gene. `scratch` is left as it was.
    pub fn product(&self, first: &Blend, second: &Blend, scratch: &mut [f64]) -> f64 {
        let mut product = 0.0;
        self.terms(first, |gene, value| scratch[gene] += value);
        self.terms(second, |gene, value| product += self.weights[gene] * scratch[gene] * value);
        self.terms(first, |gene, _| scratch[gene] = 0.0);
        product
    }
}

/// Products of the excesses of a batch's cells.
pub(super) struct Batch<'a> {
    profiles: &'a Profiles<'a>,
    pub size: f64,
    /// Each gene's share of the batch, times its weight.
    weighted_shares: Vec<f64>,
    /// The product of the shares with themselves.
    length: f64,
}

impl<'a> Batch<'a> {
    pub fn new(profiles: &'a Profiles, cells: &[usize]) -> Self {
        let size: f64 = cells.iter().map(|&cell| profiles.sizes[cell]).sum();
        let (mut shares, mut length) = (profiles.scratch(), 0.0);
        let all: Vec<(usize, f64)> = cells.iter().map(|&cell| (cell, 1.0 / size)).collect();
        profiles.terms(&all, |gene, value| shares[gene] += value);
        for (share, weight) in shares.iter_mut().zip(&profiles.weights) {
            length += weight * *share * *share;
            *share *= weight;
        }
        Self { profiles, size, weighted_shares: shares, length }
    }

    pub fn product(&self, a: usize, b: usize, scratch: &mut [f64]) -> f64 {
        self.product_of_pools(&[a], &[b], scratch)
    }

    pub fn product_of_pools(&self, first: &[usize], second: &[usize], scratch: &mut [f64]) -> f64 {
        let [(a, a_size, a_along), (b, b_size, b_along)] = [first, second].map(|cells| {
            let (pool, mut along): (Vec<_>, _) =
                (cells.iter().map(|&cell| (cell, 1.0)).collect(), 0.0);
            self.profiles.terms(&pool, |gene, value| along += self.weighted_shares[gene] * value);
            (pool, cells.iter().map(|&cell| self.profiles.sizes[cell]).sum::<f64>(), along)
        });
        let mean_part = a_size * b_along + b_size * a_along - a_size * b_size * self.length;
        self.profiles.product(&a, &b, scratch) - mean_part
    }
}
