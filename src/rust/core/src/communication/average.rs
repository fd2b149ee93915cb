//! A gene's level in every group. The gene is sorted once; any labelling of the cells then needs
//! only one pass over its positive values.

use super::trimean::{Quartiles, trimeans};
use crate::statistics::ByGene;
use serde::Deserialize;
use std::cmp::Reverse;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Average {
    /// The mean of the logged values, without the highest and the lowest tenth.
    Truncated,
    /// Tukey's, of the logged values.
    Trimean,
    /// The log of the mean, which alone does not rise with the cells' depth.
    Mean,
}

/// A gene's positive values, largest first.
pub(super) struct Sorted {
    pub cells: Vec<u32>,
    pub values: Vec<f64>,
}

/// An average, for groups of known sizes.
pub(super) struct Averager {
    average: Average,
    sizes: Vec<usize>,
    quartiles: Vec<Quartiles>,
    /// The logged value that is level 1.
    scale: f64,
}

impl Averager {
    pub fn new(average: Average, sizes: Vec<usize>, scale: f64) -> Self {
        Self {
            average,
            quartiles: sizes.iter().copied().map(Quartiles::new).collect(),
            sizes,
            scale,
        }
    }

    pub fn groups(&self) -> usize {
        self.sizes.len()
    }

    pub fn prepare(&self, all: &ByGene, gene: usize) -> Sorted {
        let mut entries: Vec<(f64, usize)> = all.entries(gene).collect();
        // Stable, so that a tie reads the labels in order.
        entries.sort_by_key(|entry| Reverse(entry.0.to_bits()));
        let mut values = Vec::with_capacity(entries.len());
        for tie in entries.chunk_by(|a, b| a.0 == b.0) {
            let value = if self.average == Average::Mean {
                tie[0].0
            } else {
                tie[0].0.ln_1p() / self.scale
            };
            values.resize(values.len() + tie.len(), value);
        }
        Sorted { cells: entries.iter().map(|entry| entry.1 as u32).collect(), values }
    }

    pub fn levels(&self, gene: &Sorted, labels: &[u8]) -> Vec<f64> {
        match self.average {
            Average::Trimean => trimeans(gene, labels, &self.quartiles),
            Average::Truncated => self.means(gene, labels, |size| size / 10),
            Average::Mean => self
                .means(gene, labels, |_| 0)
                .iter()
                .map(|mean| mean.ln_1p() / self.scale)
                .collect(),
        }
    }

    /// Without as many values at either end as `cut` gives for a group's size.
    fn means(&self, gene: &Sorted, labels: &[u8], cut: fn(usize) -> usize) -> Vec<f64> {
        // A rank counts from the first value that is kept, and wraps around for those before it.
        let (mut ranks, mut kept, mut sums) = ([0_usize; 256], [0; 256], [0.0; 256]);
        for (group, &size) in self.sizes.iter().enumerate() {
            (ranks[group], kept[group]) = (cut(size).wrapping_neg(), size - 2 * cut(size));
        }
        for (&cell, &value) in gene.cells.iter().zip(&gene.values) {
            let group = usize::from(labels[cell as usize]);
            sums[group] += value * f64::from(u8::from(ranks[group] < kept[group]));
            ranks[group] = ranks[group].wrapping_add(1);
        }
        (0..self.groups()).map(|group| sums[group] / kept[group].max(1) as f64).collect()
    }
}
