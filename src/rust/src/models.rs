//! Bindings of reusable models, and of the migration of older ones.

use crate::Started;
use crate::convert::{array, indices, one_based, optional_indices};
use crate::fitting::{r_cells, start_on_dataset};
use crate::job::Job;
use crate::plain::{from_r, to_r};
use extendr_api::prelude::*;
use spaceflow_core::domains::{Annotation, Labeller};
use spaceflow_core::pipeline::{Model, Stages};
use spaceflow_core::stored;

/// Gives the `bytes` of the model that `make` makes.
fn start_encoding(
    make: impl FnOnce() -> spaceflow_core::Result<Model> + Send + 'static,
) -> Started {
    Job::start(Some(1), Vec::new(), move |_| {
        let bytes = make()?.to_bytes()?;
        Ok(move || list!(bytes = Raw::from_bytes(&bytes)))
    })
}

/// `cells` has the fit's `embedding`, `labels`, `confidence` and `psm`.
#[extendr]
fn start_model(stages: Robj, cells: List, redraws_borders: bool) -> Started {
    let stages: Stages = from_r(&stages)?;
    let embedding = array(&cells.dollar("embedding")?, |value| value as f32)?;
    let known = Annotation {
        labels: indices(&cells.dollar("labels")?)?,
        confidence: cells.dollar("confidence")?.try_into()?,
        psm: cells.dollar("psm")?.try_into()?,
    };
    start_encoding(move || {
        let labeller = Labeller::learn(embedding.view(), &known, redraws_borders, stages.seed)?;
        Ok(Model { stages, labeller })
    })
}

/// `genes` has the row of each of the model's genes, or 0.
#[extendr]
fn start_prediction(
    dataset: List,
    genes: Robj,
    model: Raw,
    correct_batches: bool,
    threads: Option<usize>,
) -> Started {
    let genes = optional_indices(&genes)?;
    let bytes = model.as_slice().to_vec();
    start_on_dataset(&dataset, threads, move |counts, positions, progress| {
        let model = Model::from_bytes(&bytes)?;
        let (mut embedded, known) =
            model.predict(counts, positions, &genes, correct_batches, progress)?;
        Ok(move || {
            list!(
                likeness = Nullable::from(embedded.cells.likeness.take()),
                cells = r_cells(&embedded.cells, threads),
                integration = to_r(&embedded.stages.integration),
                labels = one_based(known.labels),
                confidence = known.confidence,
                psm = known.psm
            )
        })
    })
}

#[extendr]
fn start_model_upgrade(model: Raw) -> Started {
    let bytes = model.as_slice().to_vec();
    start_encoding(move || Model::from_format_1(&bytes))
}

/// Gives the `stages` of a fit of format 1 or 2.
#[extendr]
fn start_fit_upgrade(preparation: Robj, embedder: Robj) -> Started {
    let (preparation, embedder) = (from_r(&preparation)?, from_r(&embedder)?);
    Job::start(Some(1), Vec::new(), move |_| {
        let stages = stored::upgrade(preparation, &embedder)?;
        Ok(move || list!(stages = to_r(&stages)))
    })
}

extendr_module! {
    mod models;
    fn start_model;
    fn start_prediction;
    fn start_model_upgrade;
    fn start_fit_upgrade;
}
