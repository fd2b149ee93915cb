use super::parameters::Parameters;
use super::spaceflow::SpaceFlow;
use super::stdgcc::Stdgcc;
use super::*;
use crate::ops::{DeviceChoice, Features, Graph, emulated, to_array, to_tensor};
use crate::space::Patch;
use crate::sparse::Entry;
use crate::testing::{Columns, Fixture, assert_close, fixture, settings, uniform};
use crate::{Error, with_threads};
use serde_json::json;

/// Compares a network with PyTorch Geometric, on the CPU kernels and on the CUDA ones.
fn assert_matches(
    name: &str,
    mixing: Mixing,
    build: impl Fn(Features, Graph, &Layout, &mut Parameters) -> Box<dyn Network>,
) {
    let (inputs, progress) = (fixture("networks"), Progress::default());
    let (reference, x) = (Fixture(inputs.get(name)), inputs.matrix("x"));
    let layout = Layout::new(inputs.precise("coordinates").view(), &vec![0; x.nrows()]);
    let order = &layout.order;
    let row_of = |cell: usize| order.iter().position(|&other| other == cell).unwrap();
    let adjacency = layout.graph(&settings!("graph": "knn", "k": 4), &progress).unwrap();
    let donors: Vec<usize> = inputs.get("permutation");
    let permutation: Vec<u32> = order.iter().map(|&cell| row_of(donors[cell]) as u32).collect();
    let check = || {
        let matrix = Csr::from_rows(x.dim(), &progress, |row, entries| {
            let values =
                x.row(order[row]).into_iter().enumerate().filter(|(_, value)| **value != 0.0);
            entries.extend(values.map(|(gene, &value)| Entry::new(gene, value)));
        });
        let (input, all) = (Input::Genes(matrix.unwrap()), (0..x.nrows()).collect::<Vec<_>>());
        let features = input.features(&all, &Device::Cpu, &progress).unwrap();
        let graph = mixing.graph(&adjacency, &Device::Cpu).unwrap();
        let mut parameters = Parameters::new(1, &Device::Cpu);
        let network = build(features, graph, &layout, &mut parameters);
        let variables = parameters.variables.data().lock().unwrap();
        for (key, variable) in variables.iter() {
            variable.set(&to_tensor(reference.matrix(key), &Device::Cpu).unwrap()).unwrap();
        }
        let draw = Draw {
            epoch: 0,
            shuffle: Shuffle::new(&permutation, &Device::Cpu).unwrap(),
            key: inputs.get("key"),
        };
        let mut tape = Tape::new(&progress);
        network.add_loss(&mut tape, &draw).unwrap();
        let (loss, mut gradients) = tape.backward().unwrap();
        assert_close(&[loss as f32], &[reference.get("loss")], 1e-5, "loss");
        for (key, variable) in variables.iter() {
            let found = to_array(&gradients.take(variable.id()).unwrap()).unwrap();
            assert_close(&found, &reference.matrix(&format!("{key}.gradient")), 1e-4, key);
        }
        let weights = network.encoder(&mut Tape::new(&progress)).unwrap().store().unwrap();
        let embedder = Embedder { weights, mixing };
        let embedding =
            embedder.embed((&input, &adjacency), order, &Device::Cpu, &progress).unwrap();
        assert_close(&embedding, &reference.matrix("embedding"), 1e-5, "embedding");
    };
    check();
    emulated(check);
}

#[test]
fn spaceflow_loss_and_gradients_match_pytorch_geometric() {
    let mixing = Mixing::Convolution { edge: 1.0, own: 1.0 };
    assert_matches("spaceflow", mixing, |features, graph, layout, parameters| {
        let settings = settings!("n_dims": 10, "spatial_weight": 0.7);
        Box::new(SpaceFlow::new(features, graph, layout, &settings, parameters).unwrap())
    });
}

#[test]
fn folded_stdgcc_matches_the_layer_by_layer_form() {
    for (name, hidden, variational) in
        [("stdgcc", json!([16, 12, 9]), true), ("stdgcc.plain", json!([9]), false)]
    {
        let mixing = Mixing::Convolution { edge: 0.2, own: 0.8 };
        assert_matches(name, mixing, |features, graph, _, parameters| {
            let settings = settings!("hidden": hidden, "n_dims": 7, "lambda": 0.8, "variational": variational,
                "contrast_weight": 2.0, "reconstruction_weight": 0.05, "kl_weight": 0.3);
            Box::new(Stdgcc::new(features, graph, &settings, parameters).unwrap())
        });
    }
}

fn spaceflow_on(layout: &Layout, pairs: usize) -> SpaceFlow {
    let cells = layout.order.len();
    let features = Features::dense(uniform((cells, 6), 1), &Device::Cpu).unwrap();
    let no_edges = Csr::from_pairs((cells, cells), std::iter::empty());
    let graph = Graph::new(&no_edges, 1.0, 1.0, &Device::Cpu).unwrap();
    let settings = settings!("n_dims": 4, "spatial_weight": 1.0, "n_pairs": pairs);
    SpaceFlow::new(features, graph, layout, &settings, &mut Parameters::new(1, &Device::Cpu))
        .unwrap()
}

#[test]
fn penalty_pairs_are_fresh_and_stay_within_samples() {
    let samples: Vec<usize> = (0..1000).map(|cell| usize::from(cell >= 250)).collect();
    let network =
        spaceflow_on(&Layout::new(uniform((1000, 2), 1).mapv(f64::from).view(), &samples), 4000);
    let groups = network.penalty.groups(1);
    assert!(groups[0].iter().all(|&cell| cell < 250) && groups[1].iter().all(|&cell| cell >= 250));
    let pairs: Vec<usize> =
        groups.iter().map(|group| group.len() * (group.len() - 1) / 2).collect();
    assert!((1000..1100).contains(&pairs[0]) && (3000..3100).contains(&pairs[1]));
    assert_ne!(groups, network.penalty.groups(2));
}

/// The Python package takes both ends of a sampled spatial distance from the same cell.
#[test]
fn the_sampled_penalty_depends_on_position() {
    let loss = |power: i32| {
        // Both layouts order the cells alike, so only their distances differ.
        let line =
            Array2::from_shape_fn((300, 2), |(cell, axis)| ((cell * axis) as f64).powi(power));
        let (network, progress) =
            (spaceflow_on(&Layout::new(line.view(), &[0; 300]), 2000), Progress::default());
        let shuffle = Shuffle::new(&(0..300).rev().collect::<Vec<_>>(), &Device::Cpu).unwrap();
        let mut tape = Tape::new(&progress);
        network.add_loss(&mut tape, &Draw { epoch: 0, shuffle, key: 1 }).unwrap();
        tape.backward().unwrap().0
    };
    assert!((loss(1) - loss(8)).abs() > 0.02);
}

fn networks() -> [serde_json::Value; 3] {
    [
        json!({"spaceflow": {"n_dims": 10, "spatial_weight": 0.1, "n_pairs": 3000}}),
        json!({"stdgcc": {"hidden": [20, 12], "n_dims": 9, "lambda": 0.8, "variational": true,
            "contrast_weight": 2.0, "reconstruction_weight": 0.05, "kl_weight": 0.005}}),
        json!({"denoiser": {"spaceflow": {"n_dims": 10, "spatial_weight": 0.1, "n_pairs": 3000},
            "contrast_weight": 1.0, "reconstruction_weight": 10.0, "network_share": 0.5, "smoothing": 3.5}}),
    ]
}

fn fitted(
    network: &serde_json::Value,
    schedule: serde_json::Value,
    progress: &Progress,
) -> Result<Fit> {
    let columns = Columns::new(
        &uniform((1100, 150), 1).mapv(|value| f64::from(value * 6.0 - 3.0).ceil().max(0.0)),
    );
    let layout = Layout::new(uniform((1100, 2), 2).mapv(f64::from).view(), &[0; 1100]);
    let data = Data { counts: &columns.counts(), layout, batches: &[0; 1100] };
    let settings = settings!(
        "expression": {"min_cells": 3, "scale_factor": 100.0, "gene_rule": "cell_ranger", "n_features": 120},
        "graph": {"graph": "alpha", "k": 15}, "network": network, "schedule": schedule, "seed": 3,
        "input_pcs": network.get("denoiser").map(|_| 12)
    );
    fit(&data, None, &settings, &Hardware::open(DeviceChoice::Cpu)?, progress)
}

fn briefly(network: &serde_json::Value) -> Result<Fit> {
    fitted(
        network,
        json!({"epochs": 6, "learning_rate": 0.003, "min_epochs": 0}),
        &Progress::default(),
    )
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
    assert_eq!(
        stopped.cells.embedding,
        fitted(network, up_to_best, &progress).unwrap().cells.embedding
    );
}

#[test]
fn a_fit_is_the_same_on_any_number_of_threads() {
    for network in networks() {
        let [one, many] =
            [1, 5].map(|threads| with_threads(Some(threads), || briefly(&network)).unwrap());
        assert_eq!(
            (one.cells.embedding, one.history.losses),
            (many.cells.embedding, many.history.losses)
        );
    }
}

#[test]
fn a_fit_on_the_cuda_kernels_follows_the_cpu_fit() {
    for network in networks() {
        let (cpu, gpu) = (briefly(&network).unwrap(), emulated(|| briefly(&network)).unwrap());
        // A principal axis has no sign.
        assert_close(&gpu.cells.embedding.abs(), &cpu.cells.embedding.abs(), 1e-3, "embedding");
    }
}

#[test]
fn cancellation_and_divergence_are_errors() {
    let (schedule, progress) =
        (json!({"epochs": 20, "learning_rate": 1e20, "min_epochs": 0}), Progress::default());
    assert!(matches!(
        fitted(&networks()[1], schedule.clone(), &progress),
        Err(Error::Input { .. })
    ));
    progress.cancel();
    assert!(matches!(fitted(&networks()[0], schedule, &progress), Err(Error::Cancelled)));
}

#[test]
fn embedding_stretch_by_stretch_equals_embedding_at_once() {
    let (progress, all) = (Progress::default(), (0..3000).collect::<Vec<_>>());
    let layout = Layout::new(uniform((3000, 2), 5).mapv(f64::from).view(), &[0; 3000]);
    let adjacency = layout.graph(&settings!("graph": "knn", "k": 5), &progress).unwrap();
    for network in networks() {
        let embedder = briefly(&network).unwrap().embedder;
        let width = embedder
            .frame("input")
            .map_or(embedder.weights[0].1.nrows(), |frame| frame.axes.ncols());
        let input = Input::Components(uniform((3000, width), 6));
        let whole = Patch::around(&adjacency, all.clone(), 0);
        let expected = embedder.embed_patch(&input, &whole, &Device::Cpu, &progress).unwrap();
        let found = embedder.embed((&input, &adjacency), &all, &Device::Cpu, &progress).unwrap();
        assert_close(&found, &expected, 1e-6, "embedding");
    }
}

#[test]
fn the_denoisers_gradients_match_finite_differences() {
    let (progress, device) = (Progress::default(), &Device::Cpu);
    let layout = Layout::new(uniform((60, 2), 1).mapv(f64::from).view(), &[0; 60]);
    let adjacency = layout.graph(&settings!("graph": "knn", "k": 4), &progress).unwrap();
    let patch = Patch::around(&adjacency, (0..60).collect(), 0);
    let settings = serde_json::from_value(networks()[2]["denoiser"].clone()).unwrap();
    let (mut parameters, graph) =
        (Parameters::new(1, device), Graph::averaging(&adjacency, 0.8, device).unwrap());
    let tissue = (graph, &patch, &layout);
    let network = denoiser::Denoiser::new(
        uniform((60, 5), 2).view(),
        tissue,
        &settings,
        (&mut parameters, 1),
    )
    .unwrap();
    let pass = || {
        let shuffle = Shuffle::new(&(0..60).rev().collect::<Vec<_>>(), device).unwrap();
        let mut tape = Tape::new(&progress);
        network.add_loss(&mut tape, &Draw { epoch: 1, shuffle, key: 1 }).unwrap();
        tape.backward().unwrap()
    };
    let mut gradients = pass().1;
    for (name, variable) in parameters.variables.data().lock().unwrap().iter() {
        let gradient = to_array(&gradients.take(variable.id()).unwrap()).unwrap();
        let (start, length) = (to_array(variable).unwrap(), gradient.pow2().sum().sqrt());
        let [ahead, behind, _] = [0.01, -0.01, 0.0].map(|step| {
            variable
                .set(&to_tensor(&start + &gradient * (step / length), device).unwrap())
                .unwrap();
            pass().0
        });
        assert_close(&[((ahead - behind) / 0.02) as f32], &[length], 0.03, name);
    }
}
