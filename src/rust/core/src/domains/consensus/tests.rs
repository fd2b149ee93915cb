use super::*;
use crate::domains::states;
use crate::space::smoothing::smooth;
use crate::testing::{agreement, bands, grid, settings, uniform};
use crate::with_threads;

/// Bands of noisy cells, whose embedding is smoothed and so has rims. Gives the truth too.
fn cluster(count: usize, wanted: Option<usize>, budget: usize) -> (Clustering, Vec<usize>) {
    let (tissue, progress) = (grid(48), Progress::default());
    let truth = bands(&tissue, count);
    let mut scores = uniform((truth.len(), 12), 1);
    truth.iter().enumerate().for_each(|(cell, &band)| scores[[cell, band]] += 1.5);
    let states = states::of(scores.view(), 1, &progress).unwrap();
    let embedding = smooth(scores, &tissue.adjacency, 4.0, &progress).unwrap();
    let settings = settings!("n_domains": wanted, "resolution": 1.0, "cluster_method": "consensus",
        "n_starts": 16, "domain_neighbors": 2);
    let found = by_consensus(embedding.view(), &states, &tissue, &settings, budget, 1, &progress);
    (found.unwrap(), truth)
}

#[test]
fn the_planted_number_is_chosen_and_rims_are_no_domains() {
    for count in [2, 4, 6] {
        let (found, truth) = cluster(count, None, usize::MAX);
        assert_eq!(largest(&found.evidence.unwrap()) + 1, count);
        assert!(agreement(&found.labels, &truth) > 0.98, "{count} bands");
    }
}

#[test]
fn a_subsample_labels_every_cell_and_borders_are_less_sure() {
    let (found, truth) = cluster(3, Some(3), 600);
    assert!(found.evidence.is_none() && agreement(&found.labels, &truth) > 0.98);
    let adjacency = grid(48).adjacency;
    let mean_confidence = |on_border: bool| {
        let touches =
            |cell: usize| adjacency.row(cell).iter().any(|e| truth[e.index()] != truth[cell]);
        let cells: Vec<usize> =
            (0..truth.len()).filter(|&cell| touches(cell) == on_border).collect();
        pick(&found.confidence, &cells).iter().sum::<f64>() / cells.len() as f64
    };
    assert!(mean_confidence(false) > 0.9 && mean_confidence(true) < mean_confidence(false) - 0.1);
}

#[test]
fn the_result_is_the_same_on_any_number_of_threads() {
    let [one, many] = [1, 3]
        .map(|threads| with_threads(Some(threads), || Ok(cluster(3, Some(5), 900).0)).unwrap());
    assert_eq!((one.labels, one.confidence), (many.labels, many.confidence));
}

#[test]
fn a_majority_of_members_outvotes_one_that_disagrees() {
    // Four members split 100 cells at 50, and a fifth into odd and even ones.
    let memberships = Array2::from_shape_fn((100, 10), |(cell, column)| {
        let domain = if column < 8 { cell / 50 } else { cell % 2 };
        f32::from(domain == column % 2)
    });
    let (_, labels) = agree(memberships.view(), 2, |_| 0.0, 1, &Progress::default()).unwrap();
    assert_eq!(agreement(&labels, &(0..100).map(|cell| cell / 50).collect::<Vec<_>>()), 1.0);
}

#[test]
fn a_few_odd_cells_keep_their_domain_unless_the_score_is_clearly_against_it() {
    // Four of ten members part the first 10 cells from the rest, and three part two large regions.
    let memberships = Array2::from_shape_fn((400, 20), |(cell, column)| {
        let domain = match column / 2 {
            0..4 => usize::from(cell < 10),
            4..7 => usize::from(!(10..200).contains(&cell)),
            _ => 0,
        };
        f32::from(domain == column % 2)
    });
    let splits_regions = |gain: f64| {
        let score = |labels: &[usize]| gain * f64::from(u8::from(labels[100] != labels[300]));
        score(&agree(memberships.view(), 2, score, 1, &Progress::default()).unwrap().1) > 0.0
    };
    assert!(splits_regions(2.0 * CLEAR_GAIN) && !splits_regions(0.5 * CLEAR_GAIN));
}
