use super::*;
use crate::embed::nn::{DeviceChoice, emulated};
use crate::testing::{Columns, agreement, assert_close, grid_positions, settings, uniform};
use crate::with_threads;
use serde_json::{Value, json};

const SIDE: usize = 33;
const CELLS: usize = SIDE * SIDE;
const GENES: usize = 150;

fn band(cell: usize) -> usize {
    cell % SIDE * 3 / SIDE
}

/// Cells x genes. A third of the genes is raised in each of three bands.
fn counts(seed: i32) -> Array2<f64> {
    let noise = uniform((CELLS, GENES), seed);
    Array2::from_shape_fn((CELLS, GENES), |(cell, gene)| {
        let level = if gene % 3 == band(cell) { -1.0 } else { -3.0 };
        f64::from(noise[[cell, gene]] * 6.0 + level).ceil().max(0.0)
    })
}

fn networks() -> [Value; 3] {
    [
        json!({"name": "spaceflow", "n_dims": 10, "spatial_weight": 0.1, "n_pairs": 3000}),
        json!({"name": "stdgcc", "hidden": [20, 12], "n_dims": 9, "lambda": 0.8, "variational": true,
            "contrast_weight": 2.0, "reconstruction_weight": 0.05, "kl_weight": 0.005}),
        json!({"name": "denoiser", "n_dims": 10, "spatial_weight": 0.1, "n_pairs": 3000,
            "contrast_weight": 1.0, "reconstruction_weight": 10.0, "network_share": 0.5, "smoothing": 3.5}),
    ]
}

fn fitted(network: &Value, schedule: Value, progress: &Progress) -> Result<Fit> {
    let settings = settings!(
        "features": {"min_cells": 3, "scale_factor": 100.0, "gene_rule": "cell_ranger", "n_features": 120,
            "input_pcs": (network["name"] == "denoiser").then_some(12), "correct_depth": network["name"] == "denoiser"},
        "graph": {"graph": "alpha", "k": 15}, "network": network, "schedule": schedule, "seed": 3,
        "correct_batches": true, "pool_bins": false
    );
    let (columns, hardware) = (Columns::new(&counts(1)), Hardware::open(DeviceChoice::Cpu)?);
    fit(
        &columns.matrix(),
        grid_positions(SIDE, 1),
        Focus::default(),
        &settings,
        &hardware,
        progress,
    )
}

fn briefly(network: &Value) -> Result<Fit> {
    let schedule = json!({"epochs": 6, "learning_rate": 0.003, "min_epochs": 0});
    fitted(network, schedule, &Progress::default())
}

fn embedding(fit: &Fit) -> &Array2<f32> {
    &fit.embedded.cells.embedding
}

/// The Python package returns the last weights.
#[test]
fn early_stopping_returns_the_weights_with_the_lowest_loss() {
    let (network, progress) = (&networks()[0], Progress::default());
    let schedule = json!({"epochs": 500, "learning_rate": 0.003, "min_epochs": 10, "patience": 4});
    let stopped = fitted(network, schedule, &progress).unwrap();
    let History { losses, kept, .. } = &stopped.history;
    assert_eq!(losses.len(), 11.max(kept + 5));
    assert!(losses.iter().all(|loss| *loss >= losses[*kept]));
    let up_to_best = json!({"epochs": kept, "learning_rate": 0.003, "min_epochs": 0});
    assert_eq!(embedding(&stopped), embedding(&fitted(network, up_to_best, &progress).unwrap()));
}

#[test]
fn a_fit_is_the_same_on_any_number_of_threads() {
    for network in networks() {
        let [one, many] =
            [1, 5].map(|threads| with_threads(Some(threads), || briefly(&network)).unwrap());
        assert_eq!(embedding(&one), embedding(&many));
        assert_eq!(one.history.losses, many.history.losses);
    }
}

#[test]
fn a_fit_on_the_cuda_kernels_follows_the_cpu_fit() {
    for network in networks() {
        let (cpu, gpu) = (briefly(&network).unwrap(), emulated(|| briefly(&network)).unwrap());
        // A principal axis has no sign.
        assert_close(&embedding(&gpu).abs(), &embedding(&cpu).abs(), 1e-3, "embedding");
    }
}

#[test]
fn cancellation_and_divergence_are_errors() {
    let progress = Progress::default();
    let schedule = json!({"epochs": 20, "learning_rate": 1e20, "min_epochs": 0});
    let diverged = fitted(&networks()[1], schedule.clone(), &progress);
    assert!(matches!(diverged, Err(Error::Input { .. })));
    progress.cancel();
    assert!(matches!(fitted(&networks()[0], schedule, &progress), Err(Error::Cancelled)));
}

#[test]
fn a_setting_of_another_network_is_refused() {
    let mut network = networks()[0].clone();
    assert!(serde_json::from_value::<NetworkSettings>(network.clone()).is_ok());
    network["lambda"] = json!(0.8);
    assert!(serde_json::from_value::<NetworkSettings>(network).is_err());
}

#[test]
fn embedding_stretch_by_stretch_leaves_no_seam() {
    for network in networks() {
        let embedded = briefly(&network).unwrap().embedded;
        let (model, genes) = model_of(embedded);
        // The second copy of the section starts at another place within a stretch.
        let twice = Columns::new(&ndarray::concatenate![ndarray::Axis(0), counts(1), counts(1)]);
        let (positions, progress) = (grid_positions(SIDE, 2), Progress::default());
        let (found, _) =
            model.predict(&twice.matrix(), positions, &genes, false, &progress).unwrap();
        let (first, second) = found.cells.embedding.view().split_at(ndarray::Axis(0), CELLS);
        assert_close(first, second, 1e-6, "embedding");
    }
}

/// With the bands as its domains, and after a trip through its bytes.
fn model_of(embedded: Embedded) -> (Model, Vec<Option<usize>>) {
    let labels = (0..CELLS).map(band).collect();
    let known = Annotation { labels, confidence: vec![1.0; CELLS], psm: vec![0.5; CELLS] };
    let labeller = Labeller::learn(embedded.cells.embedding.view(), &known, true, 1).unwrap();
    let genes = embedded.genes();
    let bytes = Model { stages: embedded.stages, labeller }.to_bytes().unwrap();
    (Model::from_bytes(&bytes).unwrap(), genes)
}

fn predict(model: &Model, counts: &Array2<f64>, genes: &[Option<usize>]) -> (Cells, Annotation) {
    let (columns, positions) = (Columns::new(counts), grid_positions(SIDE, 1));
    let found = model.predict(&columns.matrix(), positions, genes, true, &Progress::default());
    found.map(|(embedded, annotation)| (embedded.cells, annotation)).unwrap()
}

#[test]
fn a_model_gives_the_fitted_cells_their_own_embedding() {
    for network in networks() {
        let fit = briefly(&network).unwrap();
        let expected = embedding(&fit).clone();
        let (model, genes) = model_of(fit.embedded);
        assert_close(
            &predict(&model, &counts(1), &genes).0.embedding,
            &expected,
            1e-4,
            "embedding",
        );
    }
}

#[test]
fn a_deeper_section_with_other_genes_gets_the_same_domains() {
    let (model, mut genes) = model_of(briefly(&networks()[2]).unwrap().embedded);
    let mut other = counts(2) * 7.0;
    // These rows now hold genes that the model does not know.
    for gene in genes.iter_mut().step_by(2) {
        other.column_mut(gene.take().unwrap()).fill(50.0);
    }
    let truth: Vec<usize> = (0..CELLS).map(band).collect();
    let labels = predict(&model, &other, &genes).1.labels;
    assert!(agreement(&labels, &truth) > 0.97 && labels[0] == 0 && labels[SIDE - 1] == 2);
}

#[test]
fn damaged_bytes_are_refused() {
    let mut bytes = model_of(briefly(&networks()[0]).unwrap().embedded).0.to_bytes().unwrap();
    bytes[100] ^= 1;
    for damaged in [&bytes[..], &bytes[..3]] {
        assert!(matches!(Model::from_bytes(damaged), Err(Error::Input { .. })));
    }
}
