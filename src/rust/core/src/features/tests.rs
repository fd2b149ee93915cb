use super::*;
use crate::testing::{Columns, assert_close, fixture, grid, settings};
use ndarray::{Array2, s};

fn prepared(dense: &Array2<f64>, settings: &FeatureSettings) -> Result<(Vec<usize>, Csr)> {
    let (columns, progress) = (&(0..dense.nrows()).collect::<Vec<_>>(), Progress::default());
    let matrix = Columns::new(dense);
    let counts = Counts { matrix: matrix.matrix(), columns };
    // Only the spatial rule reads the cells' graph.
    let cells = LearningSet::draw(&grid(2), usize::MAX, &[], 1);
    let (_, rows, genes) = Normaliser::learn(counts, &cells, None, settings, &progress)?;
    Ok((rows.chosen.into_iter().flatten().collect(), genes.values))
}

fn rule(name: &str, min_cells: usize, genes: usize, scale_max: Option<f64>) -> FeatureSettings {
    settings!("min_cells": min_cells, "scale_factor": 1e4, "gene_rule": name, "n_features": genes, "scale_max": scale_max, "correct_depth": false)
}

#[test]
fn both_recipes_match_scanpy() {
    let reference = fixture("expression");
    for (name, min_cells, scale_max) in [("cell_ranger", 3, None), ("seurat_v3", 5, Some(10.0))] {
        let (genes, values) =
            prepared(&reference.precise("counts"), &rule(name, min_cells, 120, scale_max)).unwrap();
        assert_eq!(genes, reference.get::<Vec<usize>>(&format!("{name}.genes")), "{name}");
        let expected = reference.matrix(&format!("{name}.values"));
        assert_close(values.to_dense().slice(s![..8, ..]), &expected, 1e-5, name);
    }
}

#[test]
fn loess_matches_scikit_misc() {
    let reference = fixture("expression");
    let fitted = loess::loess(&reference.get::<Vec<(f64, f64)>>("loess.points"), 0.3);
    let fitted: Vec<f32> = fitted.into_iter().map(|value| value as f32).collect();
    assert_close(&fitted, &reference.matrix("loess.fitted"), 1e-4, "loess");
}

#[test]
fn empty_cells_and_identical_genes_give_finite_values() {
    let mut dense = Array2::from_shape_fn((30, 40), |(cell, gene)| ((cell + gene % 2) % 3) as f64);
    dense.row_mut(4).fill(0.0);
    for name in ["cell_ranger", "seurat_v3"] {
        let (genes, values) = prepared(&dense, &rule(name, 3, 10, Some(10.0))).unwrap();
        assert!(genes.len() >= 10 && values.row(4).is_empty());
        assert!(values.entries.iter().all(|entry| entry.value.is_finite()));
    }
}

#[test]
fn counts_without_a_usable_gene_are_refused() {
    let refused = prepared(&Array2::eye(20), &rule("cell_ranger", 3, 10, None));
    assert!(matches!(refused, Err(Error::Input { .. })));
}
