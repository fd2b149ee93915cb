//! Bindings of what the reader asks about its input.

use crate::Started;
use crate::convert::{array, borrow_counts, indices, numbers, one_based};
use crate::job::Job;
use extendr_api::prelude::*;
use spaceflow_core::features::{Counts, Scale, recover};
use spaceflow_core::space::Layout;

/// Gives the `values` of a matrix as counts, and each cell's `unit`, which is NaN where it has none.
#[extendr]
fn start_recovery(
    values: Robj,
    log_base: Option<f64>,
    are_rounded: bool,
    threads: Option<usize>,
) -> Started {
    // SAFETY: the job keeps `owners` for as long as its thread may read `matrix`.
    let (matrix, owners) = unsafe { borrow_counts(&values, Scale::Logged) }?;
    Job::start(threads, owners, move |progress| {
        let columns: Vec<usize> = (0..matrix.offsets.len() - 1).collect();
        let found = recover(Counts { matrix, columns: &columns }, log_base, are_rounded, progress)?;
        Ok(move || {
            let units = numbers(found.units.iter().map(|unit| unit.unwrap_or(f64::NAN)));
            list!(values = found.values, unit = units)
        })
    })
}

#[extendr]
fn start_neighbour_probes(coords: Robj, samples: Robj, threads: Option<usize>) -> Started {
    let (coordinates, samples) = (array(&coords, |value| value)?, indices(&samples)?);
    Job::start(threads, Vec::new(), move |progress| {
        let probes = Layout::new(coordinates.view(), &samples).probe_neighbours(progress)?;
        Ok(move || {
            list!(
                cell = one_based(probes.iter().map(|probe| probe.cell)),
                nearest = one_based(probes.iter().map(|probe| probe.nearest)),
                usual = one_based(
                    (0..2).flat_map(|rank| probes.iter().map(move |probe| probe.usual[rank]))
                ),
                closeness = numbers(probes.iter().map(|probe| probe.closeness))
            )
        })
    })
}

/// Whether all `values` lie from `lowest` to `highest`, which a missing one does not.
#[extendr]
fn are_between(values: &[f64], lowest: f64, highest: f64) -> bool {
    // A chunk has no branch, and so is vectorised.
    let is_inside = |all: bool, value: &f64| all & (*value >= lowest) & (*value <= highest);
    values.chunks(1024).all(|chunk| chunk.iter().fold(true, is_inside))
}

extendr_module! {
    mod input;
    fn are_between;
    fn start_recovery;
    fn start_neighbour_probes;
}
