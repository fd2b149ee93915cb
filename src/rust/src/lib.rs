//! The R bindings: they convert values and start jobs. The maths is in `spaceflow_core`.

mod biology;
mod convert;
mod job;

use convert::{borrow_counts, from_r, indices, numbers, one_based, r_matrix};
use extendr_api::prelude::*;
use job::Job;
use spaceflow_core::analysis::analyse;
use spaceflow_core::model::{self, Data};
use spaceflow_core::ops::{Hardware, check};
use spaceflow_core::simulate;
use spaceflow_core::space::Layout;

/// An epoch frees and takes the same large buffers. The system allocator returns them to the
/// kernel in between, and the page faults then cost as much as the arithmetic.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Started = extendr_api::Result<ExternalPtr<Job>>;

#[extendr]
fn start_fit(tissue: List, settings: Robj, device: Robj, threads: Option<usize>) -> Started {
    let (settings, device) = (from_r(&settings)?, from_r(&device)?);
    let part = |name: &str| tissue.dollar(name);
    // SAFETY: the job keeps `owners` for as long as its thread may read `counts`.
    let (counts, owners) = unsafe { borrow_counts(&part("counts")?, part("logged")?.try_into()?) }?;
    let coordinates = convert::array(&part("coords")?, |value| value)?;
    let (samples, batches) = (indices(&part("sample")?)?, indices(&part("batch")?)?);
    let genes = part("genes")?;
    let genes = (!genes.is_null()).then(|| indices(&genes)).transpose()?;
    Job::start(threads, owners, move |progress| {
        let hardware = Hardware::open(device)?;
        let layout = Layout::new(coordinates.view(), &samples);
        let data = Data { counts, layout, batches: &batches, genes: genes.as_deref() };
        let fit = model::fit(&data, &settings, &hardware, progress)?;
        let (gpu, gpu_failure) = (hardware.gpu_name.clone(), hardware.gpu_failure.clone());
        Ok(move || {
            list!(
                embedding = r_matrix(&fit.embedding),
                loss = fit.history.losses,
                kept = one_based([fit.history.kept]),
                seconds = fit.history.seconds,
                genes = one_based(fit.genes),
                deviations = fit.deviations,
                weights = List::from_pairs(
                    fit.weights
                        .iter()
                        .map(|(name, weights)| (name, r_matrix(weights)))
                        .collect::<Vec<_>>()
                ),
                neighbors = fit.mean_neighbours,
                grounded = fit.grounded,
                gpu_failure = gpu_failure,
                gpu = gpu
            )
        })
    })
}

#[extendr]
fn start_analysis(embedding: Robj, roots: Robj, settings: Robj, threads: Option<usize>) -> Started {
    let (embedding, roots) = (convert::array(&embedding, |value| value as f32)?, indices(&roots)?);
    let settings = from_r(&settings)?;
    Job::start(threads, Vec::new(), move |progress| {
        let (domains, trajectory) = analyse(embedding, &roots, &settings, progress)?;
        Ok(move || {
            let domains = domains.map(|found| {
                list!(
                    labels = one_based(found.labels),
                    confidence = found.confidence,
                    resolution = found.resolution
                )
            });
            let psm = trajectory
                .map(|found| list!(values = found.pseudotime, root = one_based([found.root])));
            list!(domains = Nullable::from(domains), psm = Nullable::from(psm))
        })
    })
}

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
fn cancel_job(mut job: ExternalPtr<Job>) {
    job.cancel();
}

extendr_module! {
    mod SpaceFlowR;
    use biology;
    fn start_fit;
    fn start_analysis;
    fn start_simulation;
    fn start_operation_check;
    fn poll_job;
    fn cancel_job;
}
