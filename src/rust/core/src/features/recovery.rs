//! The counts behind normalised values.
//!
//! Normalising multiplies all of a cell's counts by one number, so its values are still whole
//! multiples of the value of one molecule.

use super::Counts;
use crate::{Progress, Result};
use rayon::prelude::*;

/// A cell's smallest count is nearly always 1. In a small, deep panel it may be up to this.
const MAX_SMALLEST_COUNT: u32 = 12;
/// How far from a whole number a count may be. Values that were saved with a few digits are
/// further off in their larger counts, for which this grows.
const TOLERANCE: f64 = 0.02;
const RELATIVE_TOLERANCE: f64 = 2e-3;

pub struct Recovered {
    /// For each stored value of the cells, in order: its count, or the value unlogged if its cell
    /// has no unit.
    pub values: Vec<f64>,
    /// The unlogged value of one molecule in each cell, where its values are multiples of one.
    pub units: Vec<Option<f64>>,
}

/// `log_base` is the natural log of the base, or absent if the values are not logged.
/// Values that `are_rounded` are no exact multiples, and their smallest is taken for one molecule.
pub fn recover(
    counts: Counts,
    log_base: Option<f64>,
    are_rounded: bool,
    progress: &Progress,
) -> Result<Recovered> {
    let unlog = |&value: &f64| log_base.map_or(value, |base| (value * base).exp_m1());
    let mut values = vec![0.0; (0..counts.cells()).map(|cell| counts.stored(cell).len()).sum()];
    let mut rest = &mut values[..];
    let cells: Vec<&mut [f64]> = (0..counts.cells())
        .map(|cell| {
            let own;
            (own, rest) = std::mem::take(&mut rest).split_at_mut(counts.stored(cell).len());
            own
        })
        .collect();
    let units = cells.into_par_iter().enumerate().map(|(cell, own)| {
        progress.check()?;
        let logged = &counts.matrix.values[counts.stored(cell)];
        own.iter_mut().zip(logged).for_each(|(value, logged)| *value = unlog(logged));
        let unit = if are_rounded { smallest(own) } else { unit_of(own) };
        unit.inspect(|unit| own.iter_mut().for_each(|value| *value = (*value / unit).round()));
        Ok(unit)
    });
    let units = units.collect::<Result<_>>()?;
    Ok(Recovered { values, units })
}

fn smallest(values: &[f64]) -> Option<f64> {
    values.iter().copied().filter(|&value| value > 0.0).reduce(f64::min)
}

fn unit_of(values: &[f64]) -> Option<f64> {
    let smallest = smallest(values)?;
    let is_whole =
        |count: f64| (count - count.round()).abs() <= TOLERANCE.max(RELATIVE_TOLERANCE * count);
    let mut units = (1..=MAX_SMALLEST_COUNT).map(|count| smallest / f64::from(count));
    // Any large number is nearly whole, so half of the counts must be small enough to tell.
    let is_telling = |unit: &f64| {
        let small = values.iter().filter(|&&value| value / unit * RELATIVE_TOLERANCE < 0.1);
        2 * small.count() >= values.len()
    };
    units.find(|unit| values.iter().all(|value| is_whole(value / unit))).filter(is_telling)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Columns, uniform};
    use ndarray::{Array2, Axis};

    fn recovered(values: &Array2<f64>, log_base: Option<f64>) -> Recovered {
        let (matrix, columns) = (Columns::new(values), Vec::from_iter(0..values.nrows()));
        let counts = Counts { matrix: matrix.matrix(), columns: &columns };
        recover(counts, log_base, false, &Progress::default()).unwrap()
    }

    #[test]
    fn counts_come_back_from_single_precision_logs_in_any_base() {
        let mut counts = uniform((40, 60), 1).mapv(|draw| f64::from(draw * 4.0).exp().floor());
        counts.row_mut(3).mapv_inplace(|count| count + 3.0);
        let scaled = &counts / counts.sum_axis(Axis(1)).insert_axis(Axis(1)) * 1e4;
        for base in [1.0, 2_f64.ln(), 7_f64.ln()] {
            let logged = scaled.mapv(|value| f64::from((value.ln_1p() / base) as f32));
            let found = recovered(&logged, Some(base));
            assert_eq!(found.values, Columns::new(&counts).matrix().values);
            assert!((found.units[0].unwrap() * counts.row(0).sum() - 1e4).abs() < 0.1);
        }
    }

    #[test]
    fn intensities_and_the_wrong_base_have_no_unit() {
        let intensities = uniform((200, 30), 1).mapv(|draw| f64::from(draw * 5.0).exp());
        assert!(recovered(&intensities, None).units.iter().all(Option::is_none));
        let logged =
            uniform((200, 30), 2).mapv(|draw| (5.0 * f64::from(draw * 9.0).abs().ceil()).ln_1p());
        assert!(recovered(&logged, Some(2_f64.ln())).units.iter().all(Option::is_none));
    }
}
