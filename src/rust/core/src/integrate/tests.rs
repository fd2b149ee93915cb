use super::*;
use crate::testing::{bands, grids, uniform};
use ndarray::{ArrayView1, s};

const SIDE: usize = 30;
const CELLS: usize = SIDE * SIDE;
/// As in the default recipe.
const DIMS: usize = 50;

/// Sections of three bands each, whose `kinds` are axes of the scores, plus noise.
fn sections(kinds: &[[usize; 3]]) -> (Tissue, Array2<f32>) {
    let tissue = grids(SIDE, kinds.len());
    let mut scores = uniform((kinds.len() * CELLS, DIMS), 1);
    for (cell, band) in bands(&tissue, 3).into_iter().enumerate() {
        scores[[cell, kinds[tissue.batches[cell]][band]]] += 6.0;
    }
    (tissue, scores)
}

fn batch_effect() -> Array1<f32> {
    uniform((1, DIMS), 2).row(0).to_owned()
}

/// Matching the means would miss by 2.8, a third of the way from one domain to another.
fn assert_undoes_the_effect(shift: ArrayView1<f32>) {
    let miss = (batch_effect() + shift).pow2().sum().sqrt();
    assert!(miss < 0.7, "a shift of length 4 is missed by {miss}");
}

fn learn(scores: &Array2<f32>, tissue: &Tissue) -> Integration {
    Integration::learn(scores.view(), tissue, 1, &Progress::default()).unwrap()
}

#[test]
fn a_planted_shift_is_undone_although_one_domain_is_private() {
    let (tissue, clean) = sections(&[[0, 1, 2], [0, 1, 3]]);
    let mut scores = clean.clone();
    scores.slice_mut(s![CELLS.., ..]).scaled_add(1.0, &batch_effect());
    let integration = learn(&scores, &tissue);
    integration.apply(&mut scores, &tissue.batches);
    assert_eq!(scores.slice(s![..CELLS, ..]), clean.slice(s![..CELLS, ..]));
    assert_undoes_the_effect(integration.shifts.row(1));
    // The private domain has joined the reference.
    assert!(integration.anchors.column(3).iter().any(|&value| value > 5.0));
}

#[test]
fn tissue_that_shares_no_domain_is_not_moved() {
    let (tissue, scores) = sections(&[[0, 1, 2], [3, 4, 5]]);
    let integration = learn(&scores, &tissue);
    assert_eq!(integration.trust.to_vec(), [1.0, 0.0]);
    assert!(integration.shifts.iter().all(|&shift| shift == 0.0));
}

#[test]
fn a_new_batch_is_shifted_onto_anchors_that_stay_as_they_were() {
    let (tissue, scores) = sections(&[[0, 1, 2]]);
    let fitted = learn(&scores, &tissue);
    let (tissue, scores) = sections(&[[2, 4, 0]]);
    let moved = scores + batch_effect();
    let adapted = fitted.adapt(moved.view(), &tissue, 1, &Progress::default()).unwrap();
    assert_undoes_the_effect(adapted.shifts.row(0));
    assert_eq!(adapted.anchors, fitted.anchors);
}
