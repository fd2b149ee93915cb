use super::convolution::inputs_of;
use super::denoiser::DenoiserNetwork;
use super::nn::{Graph, Inputs, Shuffle, Tape, emulated, to_array, to_tensor};
use super::parameters::Parameters;
use super::penalty::Penalty;
use super::spaceflow::SpaceFlowNetwork;
use super::stdgcc::StdgccNetwork;
use super::trainer::{Draw, Network};
use super::*;
use crate::math::sparse::{Csr, Entry};
use crate::space::{Layout, LearningSet, Positions};
use crate::testing::{Fixture, assert_close, fixture, settings, uniform};
use serde_json::json;

fn tissue_at(coordinates: Array2<f64>) -> Tissue {
    let one_group = vec![0; coordinates.nrows()];
    let positions = Positions { coordinates, samples: one_group.clone(), batches: one_group };
    Tissue::new(positions, &settings!("graph": "knn", "k": 4), &Progress::default()).unwrap()
}

/// Compares a network with PyTorch Geometric, on the CPU kernels and on the CUDA ones.
fn assert_matches(
    name: &str,
    edge_weight: f32,
    own_weight: f32,
    build: impl Fn(Inputs, Graph, &Layout, &mut Parameters) -> Box<dyn Network>,
) {
    let (inputs, progress) = (fixture("networks"), Progress::default());
    let (reference, x) = (Fixture(inputs.get(name)), inputs.matrix("x"));
    let tissue = tissue_at(inputs.precise("coordinates"));
    let order = &tissue.layout.order;
    let row_of = |cell: usize| order.iter().position(|&other| other == cell).unwrap();
    let donors: Vec<usize> = inputs.get("permutation");
    let permutation: Vec<u32> = order.iter().map(|&cell| row_of(donors[cell]) as u32).collect();
    let check = || {
        let matrix = Csr::from_rows(x.dim(), &progress, |row, entries| {
            let values =
                x.row(order[row]).into_iter().enumerate().filter(|(_, value)| **value != 0.0);
            entries.extend(values.map(|(gene, &value)| Entry::new(gene, value)));
        });
        let (values, all) = (Values::Genes(matrix.unwrap()), (0..x.nrows()).collect::<Vec<_>>());
        let features = inputs_of(&values, &all, &Device::Cpu, &progress).unwrap();
        let graph = Graph::new(&tissue.adjacency, edge_weight, own_weight, &Device::Cpu).unwrap();
        let mut parameters = Parameters::new(1, &Device::Cpu);
        let network = build(features, graph, &tissue.layout, &mut parameters);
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
        let encoder = network.encoder(&mut Tape::new(&progress)).unwrap();
        let embedder = Embedder::Convolution(Convolution { encoder, edge_weight, own_weight });
        let embedding = embedder.apply(&values, &tissue, &Device::Cpu, &progress).unwrap();
        assert_close(&embedding, &reference.matrix("embedding"), 1e-5, "embedding");
    };
    check();
    emulated(check);
}

#[test]
fn spaceflow_loss_and_gradients_match_pytorch_geometric() {
    assert_matches("spaceflow", 1.0, 1.0, |features, graph, layout, parameters| {
        let settings = settings!("n_dims": 10, "spatial_weight": 0.7);
        Box::new(SpaceFlowNetwork::new(features, graph, layout, &settings, parameters).unwrap())
    });
}

#[test]
fn folded_stdgcc_matches_the_layer_by_layer_form() {
    for (name, hidden, variational) in
        [("stdgcc", json!([16, 12, 9]), true), ("stdgcc.plain", json!([9]), false)]
    {
        assert_matches(name, 0.2, 0.8, |features, graph, _, parameters| {
            let settings = settings!("hidden": hidden, "n_dims": 7, "lambda": 0.8, "variational": variational,
                "contrast_weight": 2.0, "reconstruction_weight": 0.05, "kl_weight": 0.3);
            Box::new(StdgccNetwork::new(features, graph, &settings, parameters).unwrap())
        });
    }
}

fn spaceflow_on(layout: &Layout, pairs: usize) -> SpaceFlowNetwork {
    let cells = layout.order.len();
    let features = Inputs::dense(uniform((cells, 6), 1), &Device::Cpu).unwrap();
    let no_edges = Csr::from_pairs((cells, cells), std::iter::empty());
    let graph = Graph::new(&no_edges, 1.0, 1.0, &Device::Cpu).unwrap();
    let settings = settings!("n_dims": 4, "spatial_weight": 1.0, "n_pairs": pairs);
    SpaceFlowNetwork::new(features, graph, layout, &settings, &mut Parameters::new(1, &Device::Cpu))
        .unwrap()
}

#[test]
fn penalty_pairs_are_fresh_and_stay_within_samples() {
    let samples: Vec<usize> = (0..1000).map(|cell| usize::from(cell >= 250)).collect();
    let layout = Layout::new(uniform((1000, 2), 1).mapv(f64::from).view(), &samples);
    let penalty = Penalty::new(&layout, 1.0, std::num::NonZeroUsize::new(4000)).unwrap();
    let groups = penalty.draw(1);
    assert!(groups[0].iter().all(|&cell| cell < 250) && groups[1].iter().all(|&cell| cell >= 250));
    let pairs: Vec<usize> =
        groups.iter().map(|group| group.len() * (group.len() - 1) / 2).collect();
    assert!((1000..1100).contains(&pairs[0]) && (3000..3100).contains(&pairs[1]));
    assert_ne!(groups, penalty.draw(2));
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

#[test]
fn the_denoisers_gradients_match_finite_differences() {
    let (progress, device) = (Progress::default(), &Device::Cpu);
    let cells =
        LearningSet::draw(&tissue_at(uniform((60, 2), 1).mapv(f64::from)), usize::MAX, &[], 1);
    let schedule = settings!("epochs": 1, "learning_rate": 1.0, "min_epochs": 0);
    let trainer =
        Trainer { cells: &cells, schedule: &schedule, seed: 1, device, progress: &progress };
    let settings = settings!("n_dims": 10, "spatial_weight": 0.1, "n_pairs": 3000,
        "contrast_weight": 1.0, "reconstruction_weight": 10.0, "network_share": 0.5);
    let (scores, mut parameters) = (uniform((60, 5), 2), trainer.parameters());
    let graph = Graph::averaging(&cells.tiles.adjacency, 0.8, device).unwrap();
    let network =
        DenoiserNetwork::new(scores.view(), graph, &trainer, &settings, &mut parameters).unwrap();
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
