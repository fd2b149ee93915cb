//! Log-normalisation: cells are scaled to one total and logged, and genes are chosen and scaled.

use super::gene_sums::Moments;
use super::{CountModel, Counts, FeatureSettings, GeneRule, Scale, spatial_genes, variable_genes};
use crate::math::order::{median, pick};
use crate::math::residuals::Residuals;
use crate::math::sparse::{Csr, Entry};
use crate::space::LearningSet;
use crate::{Error, Progress, Result};
use ndarray::{Array1, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// In counts of the median cell. A smaller one makes too much of the step from no count to one.
const PSEUDOCOUNT: f64 = 8.0;
/// It grows by this share of the average gene's count, below which a deep panel holds only background.
const BACKGROUND: f64 = 0.3;

/// Counts below this make up nine in ten of the values of a usual section.
const SMALL_COUNTS: usize = 8;

/// Where a fit's genes are in one matrix.
pub(crate) struct GeneRows {
    /// The row of each chosen gene, if the matrix has it.
    pub chosen: Vec<Option<usize>>,
    /// Whether each row of the matrix adds to a cell's total.
    pub counted: Vec<bool>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Normaliser {
    /// What each cell's total is scaled to.
    pub total: f64,
    /// What each chosen gene is divided by, once it is logged.
    pub deviations: Array1<f64>,
    /// The most that a gene can then be.
    pub cap: Option<f64>,
    /// Of the chosen genes, where the effect of depth on their values is removed.
    pub count_model: Option<CountModel>,
}

fn total_of(counts: Counts, cell: usize, counted: &[bool]) -> f64 {
    let stored = counts.stored(cell);
    let entries =
        counts.matrix.gene_indices[stored.clone()].iter().zip(&counts.matrix.values[stored]);
    entries.map(|(&gene, value)| value * f64::from(u8::from(counted[gene as usize]))).sum()
}

fn totals(counts: Counts, counted: &[bool]) -> Vec<f64> {
    (0..counts.cells()).into_par_iter().map(|cell| total_of(counts, cell, counted)).collect()
}

/// What brings a cell's `total` to `target`.
fn size_factor(total: f64, target: f64) -> f64 {
    if total > 0.0 { target / total } else { 0.0 }
}

fn log_normalised(counts: Counts, value: f64, size_factor: f64) -> f64 {
    match counts.matrix.scale {
        Scale::Counts => f64::from(((1.0 + value * size_factor) as f32).ln()),
        Scale::Logged | Scale::Scaled => value,
    }
}

/// The log-normalisation of some cells.
struct Logs<'a> {
    counts: Counts<'a>,
    size_factors: Vec<f64>,
    /// Most values are a few molecules, whose logs are taken once for each cell.
    of_small_counts: Vec<[f32; SMALL_COUNTS]>,
}

impl<'a> Logs<'a> {
    fn new(counts: Counts<'a>, totals: &[f64], target: f64) -> Self {
        let size_factors: Vec<f64> = totals.iter().map(|&own| size_factor(own, target)).collect();
        let of_cell = |&factor: &f64| {
            std::array::from_fn(|count| log_normalised(counts, count as f64, factor) as f32)
        };
        Self {
            counts,
            of_small_counts: size_factors.par_iter().map(of_cell).collect(),
            size_factors,
        }
    }

    #[inline(always)]
    fn of(&self, cell: usize, value: f64) -> f64 {
        let count = value as u8;
        match self.of_small_counts[cell].get(usize::from(count)) {
            Some(&logged) if f64::from(count) == value => logged.into(),
            _ => log_normalised(self.counts, value, self.size_factors[cell]),
        }
    }
}

impl Normaliser {
    /// `counts` are those of the `cells`, whose values come with the result. Genes in `chosen`
    /// replace the variable genes.
    pub(super) fn learn(
        counts: Counts,
        cells: &LearningSet,
        chosen: Option<&[usize]>,
        settings: &FeatureSettings,
        progress: &Progress,
    ) -> Result<(Self, GeneRows, Residuals)> {
        progress.begin("Choosing genes")?;
        let min_cells = settings.min_cells.get();
        let detections = counts.gene_sums(progress, |_, _, _| [1.0])?;
        let mut counted: Vec<bool> =
            detections.iter().map(|[cells]| *cells >= min_cells as f64).collect();
        chosen.unwrap_or_default().iter().for_each(|&gene| counted[gene] = true);
        let candidates: Vec<usize> = (0..counted.len()).filter(|&gene| counted[gene]).collect();

        let totals = totals(counts, &counted);
        let total = settings.scale_factor.unwrap_or_else(|| {
            let usual = median(totals.iter().copied().filter(|&total| total > 0.0)).unwrap_or(1.0);
            usual / (PSEUDOCOUNT + BACKGROUND * usual / candidates.len().max(1) as f64)
        });
        let logs = Logs::new(counts, &totals, total);
        let moments =
            |genes: &[usize]| counts.moments(genes, progress, |cell, value| logs.of(cell, value));
        let scale = counts.matrix.scale;
        let count_model = (settings.correct_depth && scale == Scale::Counts)
            .then(|| CountModel::learn(counts, &totals, total, progress))
            .transpose()?;
        let cap = settings.scale_max.filter(|_| scale != Scale::Scaled);
        let rows_of = |genes: &[usize]| GeneRows {
            chosen: genes.iter().copied().map(Some).collect(),
            counted: counted.clone(),
        };
        let for_genes = |genes: &[usize]| -> Result<(Self, GeneRows, Residuals)> {
            let deviation =
                |gene: Moments| if gene.variance > 0.0 { gene.variance.sqrt() } else { 1.0 };
            let deviations = match cap {
                Some(_) => moments(genes)?.into_iter().map(deviation).collect(),
                None => Array1::ones(genes.len()),
            };
            let count_model = count_model.as_ref().map(|model| model.select(genes));
            let (normaliser, rows) = (Self { total, deviations, cap, count_model }, rows_of(genes));
            let values = normaliser.scale(&logs, &rows, progress)?;
            Ok((normaliser, rows, values))
        };
        if chosen.unwrap_or(&candidates).iter().all(|&gene| detections[gene] == [0.0]) {
            return Err(Error::input(
                format!("None of the genes is detected in {min_cells} or more cells."),
                "Check the counts and `features`, or lower `min.cells`.",
            ));
        }

        let wanted = settings.n_features.get();
        // The other rules set a gene's variance against its mean, which scaled values have lost.
        let rule = if scale == Scale::Scaled { GeneRule::Spatial } else { settings.gene_rule };
        match (chosen, rule) {
            (Some(chosen), _) => for_genes(chosen),
            (_, GeneRule::CellRanger | GeneRule::SeuratV3) if candidates.len() <= wanted => {
                for_genes(&candidates)
            }
            (_, GeneRule::CellRanger) => {
                for_genes(&variable_genes::cell_ranger(&candidates, &moments(&candidates)?, wanted))
            }
            (_, GeneRule::SeuratV3) => {
                for_genes(&variable_genes::seurat_v3(counts, &candidates, wanted, progress)?)
            }
            (_, GeneRule::Spatial) => {
                let (all, _, values) = for_genes(&candidates)?;
                let kept = spatial_genes::choose(&values, cells, wanted, progress)?;
                let deviations = all.deviations.select(Axis(0), &kept);
                let count_model = all.count_model.map(|model| model.select(&kept));
                let normaliser = Self { total, deviations, cap, count_model };
                Ok((normaliser, rows_of(&pick(&candidates, &kept)), values.select_columns(&kept)))
            }
        }
    }

    /// Cells x chosen genes.
    pub(super) fn apply(
        &self,
        counts: Counts,
        rows: &GeneRows,
        progress: &Progress,
    ) -> Result<Residuals> {
        self.scale(&Logs::new(counts, &totals(counts, &rows.counted), self.total), rows, progress)
    }

    fn scale(&self, logs: &Logs, rows: &GeneRows, progress: &Progress) -> Result<Residuals> {
        let counts = logs.counts;
        let mut columns = vec![None; counts.matrix.genes];
        for (column, row) in rows.chosen.iter().enumerate() {
            row.inspect(|&row| columns[row] = Some(column));
        }
        let (cap, in_order) = (self.cap.unwrap_or(f64::INFINITY), rows.chosen.is_sorted());
        let scales: Vec<f64> = self.deviations.iter().map(|deviation| deviation.recip()).collect();
        let chosen =
            |cell| counts.cell(cell).filter_map(|(row, value)| Some((columns[row]?, value)));
        let fill = |cell: usize, entries: &mut [Entry]| {
            for (entry, (column, value)) in entries.iter_mut().zip(chosen(cell)) {
                *entry =
                    Entry::new(column, (logs.of(cell, value) * scales[column]).min(cap) as f32);
            }
            if !in_order {
                entries.sort_unstable_by_key(|entry| entry.column);
            }
        };
        let shape = (counts.cells(), rows.chosen.len());
        let values = Csr::from_sized_rows(shape, progress, |cell| chosen(cell).count(), fill)?;
        let Some(model) = &self.count_model else {
            return Ok(Residuals::without_baseline(values));
        };
        let (weights, baselines) = model.baselines(&logs.size_factors, |column, scaled| {
            (log_normalised(counts, scaled, 1.0) * scales[column]).min(cap)
        });
        Ok(Residuals { values, weights, baselines })
    }

    /// Each chosen gene's mean count, once the cells' totals are scaled.
    pub(super) fn mean_counts(
        &self,
        counts: Counts,
        rows: &GeneRows,
        progress: &Progress,
    ) -> Result<Array1<f64>> {
        let totals = totals(counts, &rows.counted);
        let factors: Vec<f64> = totals.iter().map(|&own| size_factor(own, self.total)).collect();
        let sums = counts.gene_sums(progress, |cell, _, value| [value * factors[cell]])?;
        let filled = totals.iter().filter(|&&total| total > 0.0).count().max(1) as f64;
        Ok(rows.chosen.iter().map(|row| row.map_or(0.0, |row| sums[row][0] / filled)).collect())
    }
}
