//! Batches that show no batch effect between them, such as the fields of view of one slide.

use super::Rule;
use super::anchors::{Anchors, MAX_CELLS};
use super::structure::Kinship;
use super::summary::Summary;
use crate::math::order::{groups, median};
use crate::math::sparse::{Csr, Entry};
use crate::space::Tissue;
use crate::{Progress, Result};
use ndarray::{Array1, ArrayView2};
use rayon::prelude::*;

/// The cells that all batches together are summarised from, and the fewest for any one.
const ALL_CELLS: usize = 150_000;
const MIN_CELLS: usize = 300;
/// A batch is compared with this many others: those whose mean is nearest to its own.
const CANDIDATES: usize = 12;
/// Two batches lie on each other if a sizeable part of one is this near to the other, in units of the
/// squared spacing of their anchors. Fields of view need up to 1.3, and patients 7 or more.
const REACH: f32 = 2.0;

pub(super) struct Family {
    pub batches: Vec<usize>,
    pub summary: Summary,
}

/// The largest comes first.
pub(super) fn find(
    scores: ArrayView2<f32>,
    tissue: &Tissue,
    rule: Rule,
    seed: i32,
    progress: &Progress,
) -> Result<Vec<Family>> {
    progress.begin("Aligning batches")?;
    let batches = groups(&tissue.batches);
    let summarise = |cells: &[usize], parts: usize| {
        let budget = (ALL_CELLS / parts).clamp(MIN_CELLS, MAX_CELLS);
        Summary::new(scores, &tissue.adjacency, cells, budget, seed, progress)
    };
    let summaries = batches.par_iter().map(|cells| summarise(cells, batches.len()));
    let summaries: Vec<Summary> = summaries.collect::<Result<_>>()?;
    // Batches of one make-up show their shifts plainly, however small those are.
    let are_alike = Kinship::of(summaries.iter().map(|own| &own.structure)).differs == Some(0.0);
    let mut members = if are_alike || rule == Rule::Majority {
        (0..batches.len()).map(|batch| vec![batch]).collect()
    } else {
        let anchors: Vec<&Anchors> = summaries.iter().map(|summary| &summary.anchors).collect();
        links(&anchors, progress)?.components(0, |_, _| true)
    };
    let size = |members: &Vec<usize>| members.iter().map(|&own| batches[own].len()).sum::<usize>();
    members.sort_by_key(|members| std::cmp::Reverse(size(members)));

    let mut summaries: Vec<Option<Summary>> = summaries.into_iter().map(Some).collect();
    let family = |own: &Vec<usize>| {
        let summary = match summaries[own[0]].take().filter(|_| own.len() == 1) {
            Some(summary) => summary,
            None => {
                let mut cells: Vec<_> =
                    own.iter().flat_map(|&own| &batches[own]).copied().collect();
                cells.sort_unstable();
                summarise(&cells, members.len())?
            }
        };
        let batches = own.iter().map(|&own| tissue.batches[batches[own][0]]).collect();
        Ok(Family { batches, summary })
    };
    members.iter().map(family).collect()
}

/// Joins the batches that lie on each other as they are.
fn links(batches: &[&Anchors], progress: &Progress) -> Result<Csr> {
    let means: Vec<Array1<f32>> = batches.iter().map(|anchors| anchors.mean()).collect();
    let spacings: Vec<Option<f64>> = batches.iter().map(|anchors| anchors.spacing()).collect();
    let usual_spacing = median(spacings.iter().flatten().copied()).unwrap_or(f64::INFINITY);
    let of_batch = |own: usize| {
        let distance = |other: usize| {
            means[own].iter().zip(&means[other]).map(|(a, b)| (a - b).powi(2)).sum::<f32>()
        };
        let mut others: Vec<(f32, usize)> = (0..batches.len())
            .filter(|&other| other != own)
            .map(|other| (distance(other), other))
            .collect();
        others.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut linked = Vec::new();
        for &(_, other) in others.iter().take(CANDIDATES) {
            let spacing = [own, other].map(|batch| spacings[batch].unwrap_or(usual_spacing));
            let reach = REACH * spacing[0].min(spacing[1]).min(2.0 * usual_spacing) as f32;
            if batches[own].gap_to(batches[other], progress)? <= reach {
                linked.extend([(own, Entry::new(other, 1.0)), (other, Entry::new(own, 1.0))]);
            }
        }
        Ok(linked)
    };
    let pairs = (0..batches.len()).into_par_iter().map(of_batch).collect::<Result<Vec<_>>>()?;
    Ok(Csr::from_pairs((batches.len(), batches.len()), pairs.iter().flatten().copied()))
}
