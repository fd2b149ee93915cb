//! The R bindings: they convert values and start jobs. The maths is in `spaceflow_core`.

mod communication;
mod convert;
mod fitting;
mod genes;
mod input;
mod job;
mod models;
mod plain;
mod structures;

use convert::{copy_counts, numbers, one_based, r_matrix};
use extendr_api::prelude::*;
use job::Job;
use plain::from_r;
use spaceflow_core::embed::nn::{Hardware, check};
use spaceflow_core::simulate;

/// An epoch frees and takes the same large buffers. The system allocator returns them to the
/// kernel in between, and the page faults then cost as much as the arithmetic.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Started = extendr_api::Result<ExternalPtr<Job>>;

#[extendr]
fn start_simulation(settings: Robj, seed: i32) -> Started {
    let settings = from_r(&settings)?;
    Job::start(None, Vec::new(), move |progress| {
        let tissue = simulate::tissue(&settings, seed, progress)?;
        Ok(move || {
            list!(
                p = tissue.offsets,
                i = tissue.gene_indices,
                x = tissue.values,
                coords = r_matrix(&tissue.coordinates),
                sample = one_based(tissue.samples),
                truth = one_based(tissue.domains),
                gradient = tissue.gradient
            )
        })
    })
}

#[extendr]
fn start_operation_check(device: Robj) -> Started {
    let device = from_r(&device)?;
    Job::start(None, Vec::new(), move |_| {
        let hardware = Hardware::open(device)?;
        let (rows, gpu) = (check::against_cpu(&hardware)?, hardware.gpu_name.clone());
        Ok(move || {
            list!(
                operation = rows.iter().map(|row| &row.operation).collect::<Strings>(),
                value = numbers(rows.iter().map(|row| row.value)),
                gradient = numbers(rows.iter().map(|row| row.gradient)),
                optimiser = numbers(rows.iter().map(|row| row.optimiser)),
                gpu = gpu
            )
        })
    })
}

#[extendr]
fn poll_job(mut job: ExternalPtr<Job>, seconds: f64) -> List {
    job.poll(seconds)
}

#[extendr]
fn supply_counts(mut job: ExternalPtr<Job>, counts: Robj, scale: Robj) -> extendr_api::Result<()> {
    job.supply(copy_counts(&counts, from_r(&scale)?)?);
    Ok(())
}

#[extendr]
fn cancel_job(mut job: ExternalPtr<Job>) {
    job.cancel();
}

extendr_module! {
    mod SpaceFlowR;
    use communication;
    use fitting;
    use genes;
    use input;
    use models;
    use structures;
    fn start_simulation;
    fn start_operation_check;
    fn poll_job;
    fn supply_counts;
    fn cancel_job;
}
