use super::*;
use crate::math::kmeans::{Assignment, Points};
use crate::math::random::{Purpose, stream};
use crate::testing::{agreement, bands, grids, uniform};
use ndarray::s;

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

/// Adds an `effect` to the cells of a section that are `chosen` by their band.
fn add(
    scores: &mut Array2<f32>,
    tissue: &Tissue,
    section: usize,
    chosen: fn(usize) -> bool,
    effect: &Array1<f32>,
) {
    for (cell, band) in bands(tissue, 3).into_iter().enumerate() {
        if tissue.batches[cell] == section && chosen(band) {
            scores.row_mut(cell).scaled_add(1.0, effect);
        }
    }
}

/// Matching the means would miss by 2.8, a third of the way from one domain to another.
fn assert_undoes_the_effect(correction: &Correction) {
    let miss = (batch_effect() + &correction.offset).pow2().sum().sqrt();
    assert!(correction.map.is_none() && miss < 0.7, "a shift of length 4 is missed by {miss}");
}

fn learn(scores: &Array2<f32>, tissue: &Tissue, conditions: &[Option<usize>]) -> Integration {
    Integration::learn(scores.view(), tissue, conditions, 1, &Progress::default()).unwrap()
}

fn longest_offset(integration: &Integration) -> f32 {
    integration.corrections.iter().map(|own| own.offset.dot(&own.offset).sqrt()).fold(0.0, f32::max)
}

#[test]
fn a_planted_shift_is_undone_although_one_domain_is_private() {
    let (tissue, clean) = sections(&[[0, 1, 2], [0, 1, 3]]);
    let mut scores = clean.clone();
    add(&mut scores, &tissue, 1, |_| true, &batch_effect());
    let integration = learn(&scores, &tissue, &[]);
    integration.apply(&mut scores, &tissue.batches);
    assert_eq!(scores.slice(s![..CELLS, ..]), clean.slice(s![..CELLS, ..]));
    assert_undoes_the_effect(&integration.corrections[1]);
    // The private domain has joined the reference.
    assert!(integration.anchors.column(3).iter().any(|&value| value > 5.0));
}

#[test]
fn tissue_that_shares_no_domain_is_not_moved() {
    let (tissue, scores) = sections(&[[0, 1, 2], [3, 4, 5]]);
    let integration = learn(&scores, &tissue, &[]);
    assert_eq!((integration.corrections[1].trust, longest_offset(&integration)), (0.0, 0.0));
}

#[test]
fn a_disease_of_most_of_a_section_is_not_taken_for_its_batch_effect() {
    let (tissue, mut scores) = sections(&[[0, 1, 2], [0, 1, 2]]);
    add(&mut scores, &tissue, 1, |band| band > 0, &batch_effect());
    assert!(longest_offset(&learn(&scores, &tissue, &[])) < 0.7);
}

#[test]
fn fields_of_view_with_different_parts_of_a_tissue_are_left_as_they_are() {
    let (tissue, scores) = sections(&[[0, 0, 1], [1, 1, 2], [2, 2, 3], [3, 3, 4], [4, 4, 4]]);
    let integration = learn(&scores, &tissue, &[]);
    assert!(integration.programmes.is_none() && longest_offset(&integration) == 0.0);
}

#[test]
fn a_named_condition_keeps_what_changes_all_of_its_sections() {
    let (tissue, mut scores) = sections(&[[0, 1, 2]; 4]);
    (2..4).for_each(|section| add(&mut scores, &tissue, section, |_| true, &batch_effect()));
    assert_undoes_the_effect(&learn(&scores, &tissue, &[]).corrections[3]);
    assert!(longest_offset(&learn(&scores, &tissue, &[0, 0, 1, 1].map(Some))) < 0.7);
    assert_undoes_the_effect(&learn(&scores, &tissue, &[0, 1, 0, 1].map(Some)).corrections[3]);
}

#[test]
fn patients_whose_tumours_are_private_share_their_domains() {
    // The first band is the tumour: a little of what all share, and more of an axis of its own.
    let (tissue, mut scores) = sections(&[[0, 1, 2]; 4]);
    for patient in 0..4 {
        let own = |axis: usize| Array1::from_shape_fn(DIMS, |other| 9.0 * f32::from(other == axis));
        add(&mut scores, &tissue, patient, |band| band == 0, &own(10 + patient));
        add(&mut scores, &tissue, patient, |_| true, &own(20 + patient));
    }
    let found = |scores: &Array2<f32>| {
        let starts = (0..8).map(|start| {
            let mut rng = stream(1, Purpose::Clustering, start);
            Points::new(scores.view())
                .kmeans(3, 20, &mut rng, &Progress::default())
                .unwrap()
                .assignment
        });
        let misfit = |own: &Assignment| own.squared_distances.iter().sum::<f32>();
        agreement(
            &starts.min_by(|a, b| misfit(a).total_cmp(&misfit(b))).unwrap().labels,
            &bands(&tissue, 3),
        )
    };
    assert!(found(&scores) < 0.8);
    learn(&scores, &tissue, &[]).apply(&mut scores, &tissue.batches);
    assert!(found(&scores) > 0.97);
}

#[test]
fn a_new_batch_is_shifted_onto_anchors_that_stay_as_they_were() {
    let (tissue, scores) = sections(&[[0, 1, 2]]);
    let fitted = learn(&scores, &tissue, &[]);
    let (tissue, scores) = sections(&[[2, 4, 0]]);
    let moved = scores + batch_effect();
    let adapted = fitted.adapt(moved.view(), &tissue, 1, &Progress::default()).unwrap();
    assert_undoes_the_effect(&adapted.corrections[0]);
    assert_eq!(adapted.anchors, fitted.anchors);
}
