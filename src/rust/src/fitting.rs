//! Bindings of training, of the domains and pSM, and of reusable models.

use crate::Started;
use crate::convert::{array, borrow_counts, from_r, indices, one_based, optional, r_matrix};
use crate::job::Job;
use extendr_api::prelude::*;
use spaceflow_core::Progress;
use spaceflow_core::analysis::{Place, analyse};
use spaceflow_core::expression::Source;
use spaceflow_core::model::{self, Data, Embedded, Embedder, Mixing};
use spaceflow_core::ops::Hardware;
use spaceflow_core::prediction::{Annotation, Model};
use spaceflow_core::space::Layout;

/// Starts `work` on a list's `counts`, `coords`, `sample` and `batch`. Without counts, the job
/// asks for them.
fn start_on_tissue<Finish: FnOnce() -> List + Send + 'static>(
    tissue: &List,
    threads: Option<usize>,
    work: impl FnOnce(&Data, &Progress) -> spaceflow_core::Result<Finish> + Send + 'static,
) -> Started {
    let part = |name: &str| tissue.dollar(name);
    let logged = part("logged")?.try_into()?;
    // SAFETY: the job keeps `owners` for as long as its thread may read `counts`.
    let (counts, owners) =
        optional(&part("counts")?, |counts| unsafe { borrow_counts(counts, logged) })?.unzip();
    let coordinates = array(&part("coords")?, |value| value)?;
    let (samples, batches) = (indices(&part("sample")?)?, indices(&part("batch")?)?);
    Job::start_reading(threads, owners.unwrap_or_default(), move |requests, progress| {
        let counts = counts.as_ref().map_or(requests as &dyn Source, |counts| counts);
        let layout = Layout::new(coordinates.view(), &samples);
        work(&Data { counts, layout, batches: &batches }, progress)
    })
}

fn r_cells(cells: Embedded) -> List {
    let states =
        cells.states.map(|states| states.into_iter().map(|state| state as i32).collect::<Vec<_>>());
    list!(
        embedding = r_matrix(&cells.embedding),
        grounded = cells.grounded,
        states = Nullable::from(states)
    )
}

#[extendr]
fn start_fit(tissue: List, settings: Robj, device: Robj, threads: Option<usize>) -> Started {
    let (settings, device) = (from_r(&settings)?, from_r(&device)?);
    let genes = optional(&tissue.dollar("genes")?, indices)?;
    start_on_tissue(&tissue, threads, move |data, progress| {
        let hardware = Hardware::open(device)?;
        let fit = model::fit(data, genes.as_deref(), &settings, &hardware, progress)?;
        let (gpu, gpu_failure) = (hardware.gpu_name.clone(), hardware.gpu_failure.clone());
        Ok(move || {
            let weights =
                fit.embedder.weights.iter().map(|(name, values)| (name, r_matrix(values)));
            let smoothing = match fit.embedder.mixing {
                Mixing::Denoising { steps, .. } => Some(f64::from(steps)),
                Mixing::Convolution { .. } => None,
            };
            list!(
                cells = r_cells(fit.cells),
                loss = fit.history.losses,
                kept = one_based([fit.history.kept]),
                seconds = fit.history.seconds,
                genes = one_based(fit.normaliser.genes.into_iter().flatten()),
                total = fit.normaliser.total,
                deviations = fit.normaliser.deviations,
                means = fit.mean_counts,
                weights = List::from_pairs(weights.collect::<Vec<_>>()),
                smoothing = Nullable::from(smoothing),
                neighbors = fit.mean_neighbours,
                gpu_failure = gpu_failure,
                gpu = gpu
            )
        })
    })
}

/// `place` is `NULL`, or has `coords`, `sample`, `graph` and any `states`.
#[extendr]
fn start_analysis(
    embedding: Robj,
    place: Robj,
    roots: Robj,
    settings: Robj,
    threads: Option<usize>,
) -> Started {
    let (embedding, roots) = (array(&embedding, |value| value as f32)?, indices(&roots)?);
    let settings = from_r(&settings)?;
    let place = optional(&place, |place| {
        let states = optional(&place.dollar("states")?, |states| {
            Ok(<&[i32]>::try_from(states)?.iter().map(|&state| state as u32).collect())
        })?;
        let cells =
            (array(&place.dollar("coords")?, |value| value)?, indices(&place.dollar("sample")?)?);
        Ok((cells, from_r(&place.dollar("graph")?)?, states))
    })?;
    Job::start(threads, Vec::new(), move |progress| {
        let place = place.map(|((coordinates, samples), graph, states)| Place {
            layout: Layout::new(coordinates.view(), &samples),
            graph,
            states,
        });
        let (domains, trajectory) = analyse(embedding, place, &roots, &settings, progress)?;
        Ok(move || {
            let domains = domains.map(|found| {
                list!(
                    labels = one_based(found.labels),
                    confidence = found.confidence,
                    resolution = found.resolution,
                    evidence = Nullable::from(found.evidence)
                )
            });
            let psm = trajectory
                .map(|found| list!(values = found.pseudotime, root = one_based([found.root])));
            list!(domains = Nullable::from(domains), psm = Nullable::from(psm))
        })
    })
}

/// `cells` has the fit's `embedding`, `labels`, `confidence` and `psm`.
#[extendr]
fn start_model(preparation: Robj, weights: List, mixing: Robj, cells: List) -> Started {
    let single = |matrix: &Robj| array(matrix, |value| value as f32);
    let weights = weights.iter().map(|(name, values)| Ok((name.to_owned(), single(&values)?)));
    let embedder = Embedder {
        weights: weights.collect::<extendr_api::Result<_>>()?,
        mixing: from_r(&mixing)?,
    };
    let (preparation, embedding) = (from_r(&preparation)?, single(&cells.dollar("embedding")?)?);
    let known = Annotation {
        labels: indices(&cells.dollar("labels")?)?,
        confidence: cells.dollar("confidence")?.try_into()?,
        psm: cells.dollar("psm")?.try_into()?,
    };
    Job::start(Some(1), Vec::new(), move |_| {
        let bytes = Model::new(preparation, embedder, embedding.view(), &known)?.to_bytes()?;
        Ok(move || list!(bytes = Raw::from_bytes(&bytes)))
    })
}

/// `tissue$genes` has the row of each of the model's genes, or 0.
#[extendr]
fn start_prediction(tissue: List, model: Raw, correct: bool, threads: Option<usize>) -> Started {
    let rows = Vec::<i32>::try_from(tissue.dollar("genes")?)?;
    let genes = rows.into_iter().map(|row| (row as usize).checked_sub(1)).collect();
    let bytes = model.as_slice().to_vec();
    start_on_tissue(&tissue, threads, move |data, progress| {
        let (cells, found) = Model::from_bytes(&bytes)?.predict(data, genes, correct, progress)?;
        Ok(move || {
            list!(
                cells = r_cells(cells),
                labels = one_based(found.labels),
                confidence = found.confidence,
                psm = found.psm
            )
        })
    })
}

extendr_module! {
    mod fitting;
    fn start_fit;
    fn start_analysis;
    fn start_model;
    fn start_prediction;
}
