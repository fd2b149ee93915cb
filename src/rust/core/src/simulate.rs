//! Simulated tissue: curved layers, a gradient across them, and overdispersed counts.

use crate::math::random::{Generator, Purpose, stream};
use crate::math::sparse::{Csr, Entry};
use crate::{Error, Progress, Result};
use ndarray::Array2;
use rand::Rng;
use rand_distr::{Gamma, Poisson, StandardNormal};
use serde::Deserialize;
use std::num::NonZeroUsize;

/// The distance between neighbouring spots, as on a Visium slide in microns.
const SPACING: f64 = 100.0;
/// The negative binomial's size; smaller is noisier.
const SIZE: f64 = 4.0;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SimulationSettings {
    pub n_cells: NonZeroUsize,
    pub n_genes: NonZeroUsize,
    pub n_domains: NonZeroUsize,
    pub n_samples: NonZeroUsize,
    /// The median total count of a cell.
    pub depth: f64,
    /// A hexagonal grid of spots, or else scattered cells.
    pub grid: bool,
}

pub struct Simulation {
    /// The counts, as in [`crate::features::CountMatrix`].
    pub offsets: Vec<i32>,
    pub gene_indices: Vec<i32>,
    pub values: Vec<f64>,
    pub coordinates: Array2<f64>,
    pub samples: Vec<usize>,
    pub domains: Vec<usize>,
    /// From 0 to 1 across the layers.
    pub gradient: Vec<f64>,
}

/// A gene's log expression is `base`, plus `lift` in its domain, plus `slope` along the gradient.
struct Gene {
    base: f64,
    domain: usize,
    lift: f64,
    slope: f64,
}

impl Gene {
    /// Of every ten genes, three mark a domain, two follow the gradient and five do neither.
    fn draw(index: usize, domains: usize, rng: &mut Generator) -> Self {
        let (kind, marker) = (index % 10, index / 10 * 3 + index % 10);
        let sign = if kind == 3 { 1.0 } else { -1.0 };
        Self {
            base: rng.sample(StandardNormal),
            domain: marker % domains,
            lift: if kind < 3 { rng.random_range(0.6..1.4) } else { 0.0 },
            slope: if (3..5).contains(&kind) { sign * rng.random_range(1.0..2.5) } else { 0.0 },
        }
    }

    fn level(&self, domain: usize, gradient: f64) -> f64 {
        (self.base + f64::from(domain == self.domain) * self.lift + self.slope * (gradient - 0.5))
            .exp()
    }
}

/// Positions of one sample's cells, each with its rank across the layers as a share.
fn section(cells: usize, grid: bool, rng: &mut Generator) -> Vec<([f64; 2], f64)> {
    let side = (cells as f64).sqrt().ceil();
    let mut place = |cell: usize| {
        let (row, column) = ((cell as f64 / side).floor(), cell as f64 % side);
        match grid {
            true => [column + row % 2.0 / 2.0, row * 0.75_f64.sqrt()],
            false => [rng.random_range(0.0..side), rng.random_range(0.0..side)],
        }
    };
    let positions: Vec<[f64; 2]> = (0..cells).map(&mut place).collect();
    let phase = rng.random_range(0.0..std::f64::consts::TAU);
    let depth = |[x, y]: [f64; 2]| (y + 0.2 * x) / side + 0.07 * (5.0 * x / side + phase).sin();
    let mut ranked: Vec<usize> = (0..cells).collect();
    ranked.sort_by_cached_key(|&cell| (depth(positions[cell]) + 1.0).to_bits());
    let mut placed: Vec<_> =
        positions.iter().map(|position| (position.map(|axis| axis * SPACING), 0.0)).collect();
    for (rank, cell) in ranked.into_iter().enumerate() {
        placed[cell].1 = (rank as f64 + 0.5) / cells as f64;
    }
    placed
}

pub fn tissue(settings: &SimulationSettings, seed: i32, progress: &Progress) -> Result<Simulation> {
    progress.begin("Simulating")?;
    let (cells, layers, sections) =
        (settings.n_cells.get(), settings.n_domains.get(), settings.n_samples.get());
    let mut rng = stream(seed, Purpose::Simulation, 0);
    let genes: Vec<Gene> =
        (0..settings.n_genes.get()).map(|index| Gene::draw(index, layers, &mut rng)).collect();
    let samples: Vec<usize> = (0..cells).map(|cell| cell * sections / cells).collect();
    let placed = samples
        .chunk_by(|a, b| a == b)
        .flat_map(|same| section(same.len(), settings.grid, &mut rng));
    let (positions, gradient): (Vec<[f64; 2]>, Vec<f64>) = placed.unzip();
    let domains: Vec<usize> =
        gradient.iter().map(|share| (share * layers as f64) as usize).collect();

    let noise = Gamma::new(SIZE, 1.0 / SIZE).map_err(Error::internal)?;
    let counts = Csr::from_rows((cells, genes.len()), progress, |cell, entries| {
        let mut rng = stream(seed, Purpose::Simulation, cell + 1);
        let levels: Vec<f64> =
            genes.iter().map(|gene| gene.level(domains[cell], gradient[cell])).collect();
        let library = settings.depth * (0.3 * rng.sample::<f64, _>(StandardNormal)).exp();
        let scale = library / levels.iter().sum::<f64>();
        for (gene, level) in levels.into_iter().enumerate() {
            let count = Poisson::new(scale * level * rng.sample(noise))
                .map_or(0.0, |counts| rng.sample(counts));
            if count > 0.0 {
                entries.push(Entry::new(gene, count as f32));
            }
        }
    })?;
    Ok(Simulation {
        offsets: counts
            .offsets
            .iter()
            .map(|&offset| i32::try_from(offset).map_err(Error::internal))
            .collect::<Result<_>>()?,
        gene_indices: counts.entries.iter().map(|entry| entry.column as i32).collect(),
        values: counts.entries.iter().map(|entry| f64::from(entry.value)).collect(),
        coordinates: Array2::from(positions),
        samples,
        domains,
        gradient,
    })
}
