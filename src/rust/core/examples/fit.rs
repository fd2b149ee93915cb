//! Fits a simulated tissue, and prints each cell's domain and pSM. `make test-arm` compares the
//! output of two processors.

use serde_json::{from_value, json};
use spaceflow_core::analysis::{Surroundings, analyse};
use spaceflow_core::embed::nn::{DeviceChoice, Hardware};
use spaceflow_core::features::{CountMatrix, Scale};
use spaceflow_core::pipeline::{FitSettings, Focus, fit};
use spaceflow_core::space::Positions;
use spaceflow_core::{Progress, simulate};

const CELLS: usize = 3000;
const GENES: usize = 200;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let progress = Progress::default();
    let wanted = json!({"n_cells": CELLS, "n_genes": GENES, "n_domains": 5, "n_samples": 2, "depth": 60.0, "grid": false});
    let tissue = simulate::tissue(&from_value(wanted)?, 1, &progress)?;
    let counts = CountMatrix {
        genes: GENES,
        offsets: &tissue.offsets,
        gene_indices: &tissue.gene_indices,
        values: &tissue.values,
        scale: Scale::Counts,
    };
    let (samples, batches) = (tissue.samples.clone(), tissue.samples.clone());
    let positions = Positions { coordinates: tissue.coordinates.clone(), samples, batches };
    let settings: FitSettings = from_value(json!({
        "graph": {"graph": "knn", "k": 6}, "correct_batches": true, "pool_bins": false, "seed": 1,
        "features": {
            "min_cells": 3, "gene_rule": "spatial", "n_features": 3000, "scale_max": 10.0,
            "input_pcs": 50, "correct_depth": true
        },
        "network": {
            "name": "denoiser", "n_dims": 50, "spatial_weight": 0.1, "n_pairs": 65536,
            "contrast_weight": 0.1, "reconstruction_weight": 10.0, "network_share": 0.1
        },
        "schedule": {"epochs": 10, "learning_rate": 0.04, "warmup": 0, "decay": true, "min_epochs": 0}
    }))?;
    let hardware = Hardware::open(DeviceChoice::Cpu)?;
    let fitted =
        fit(&counts, positions.clone(), Focus::default(), &settings, &hardware, &progress)?;
    let cells = fitted.embedded.cells;

    let steps = from_value(json!({
        "seed": 1, "psm": {"psm_neighbors": 20},
        "domains": {
            "n_domains": 5, "resolution": 1.0, "cluster_method": "consensus", "n_starts": 32,
            "domain_neighbors": 50
        }
    }))?;
    let around = Surroundings {
        positions,
        graph: settings.graph,
        tissue: Some(fitted.tissue),
        states: cells.states,
        pooling: None,
    };
    let found =
        analyse(cells.embedding, Some(around), &Vec::from_iter(0..CELLS), &steps, &progress)?;
    let (domains, psm) = found.clustering.zip(found.trajectory).ok_or("a step is missing")?;
    for (domain, psm) in domains.labels.iter().zip(psm.pseudotime) {
        println!("{domain} {psm}");
    }
    Ok(())
}
