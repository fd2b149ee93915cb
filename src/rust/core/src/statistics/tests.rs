use super::*;
use crate::features::Counts;
use crate::testing::{Columns, uniform};
use crate::{Progress, with_threads};

#[test]
fn the_auc_counts_pairs_across_blocks_on_any_number_of_threads() {
    // Enough values for several blocks. Cell 0 is left out, and the genes are out of order.
    let dense = uniform((1500, 300), 1).mapv(|value| f64::from(value * 4.0).floor().max(0.0));
    let columns = Columns::new(&dense);
    let (cells, genes): (Vec<usize>, _) = ((1..1500).collect(), [7, 2]);
    let labels: Vec<usize> =
        cells.iter().map(|&cell| (dense[[cell, 7]] as usize + cell) % 3).collect();
    let selection = Selection {
        counts: Counts { matrix: columns.matrix(), columns: &cells },
        genes: &genes,
        depths: None,
    };
    let design = Design::new(vec![0; 1499], None, vec![Vec::new(); 2]);
    let on = |threads| {
        let progress = Progress::default();
        let test =
            || ranks::rank_sums(&ByGene::new(selection, &progress)?, &labels, &design, &progress);
        with_threads(Some(threads), test).unwrap()
    };
    let found = on(1);
    assert_eq!(found, on(3));
    for (contrasts, gene) in found.iter().zip(genes) {
        let shares = |inside: bool| -> Vec<f64> {
            let side = cells.iter().zip(&labels).filter(|&(_, &label)| (label == 1) == inside);
            side.map(|(&cell, _)| dense[[cell, gene]] / dense.row(cell).sum()).collect()
        };
        let (inside, outside) = (shares(true), shares(false));
        let pairs = inside.iter().flat_map(|a| outside.iter().map(move |b| a.total_cmp(b) as i32));
        let expected =
            0.5 + f64::from(pairs.sum::<i32>()) / (2 * inside.len() * outside.len()) as f64;
        assert!((contrasts[1].auc - expected).abs() < 1e-12);
    }
}

#[test]
fn a_cancelled_job_stops() {
    let (columns, progress) = (Columns::new(&ndarray::Array2::ones((2, 1))), Progress::default());
    let selection = Selection {
        counts: Counts { matrix: columns.matrix(), columns: &[0, 1] },
        genes: &[0],
        depths: None,
    };
    progress.cancel();
    assert!(matches!(ByGene::new(selection, &progress), Err(crate::Error::Cancelled)));
}
