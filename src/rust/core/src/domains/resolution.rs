//! The search for the Leiden resolution that gives a number of domains.

use super::leiden::WeightedGraph;
use super::renumber;
use crate::math::kmeans::group_means;
use crate::math::random::{Purpose, stream};
use crate::{Progress, Result};
use ndarray::ArrayView2;

/// Enough to bracket a resolution and then bisect it down to `NARROW`.
const MAX_TRIALS: usize = 24;
/// The search ends when the resolutions that give too few and too many are this close.
const NARROW: f64 = 1.02;
/// Below this, the communities are the graph's connected pieces, and no lower one joins them.
const LOWEST: f64 = 1e-4;

pub(super) struct Trial {
    pub resolution: f64,
    pub labels: Vec<usize>,
    count: usize,
}

pub(super) fn at(
    graph: &WeightedGraph,
    resolution: f64,
    seed: i32,
    progress: &Progress,
) -> Result<Trial> {
    let mut labels =
        graph.leiden(resolution, &mut stream(seed, Purpose::Clustering, 0), progress)?;
    Ok(Trial { resolution, count: renumber(&mut labels), labels })
}

/// Where no resolution gives `wanted`, the closest partition with more communities is merged down.
pub(super) fn search(
    graph: &WeightedGraph,
    points: ArrayView2<f32>,
    wanted: usize,
    seed: i32,
    progress: &Progress,
) -> Result<Trial> {
    let (mut too_low, mut too_high) = (0.0, f64::INFINITY);
    let mut finer: Option<Trial> = None;
    let mut resolution = 0.05 * wanted as f64;
    for _ in 0..MAX_TRIALS {
        let trial = at(graph, resolution, seed, progress)?;
        if trial.count == wanted {
            return Ok(trial);
        }
        // The number of communities grows roughly as the square root of the resolution.
        let guess = resolution * (wanted as f64 / trial.count as f64).powi(2);
        if trial.count < wanted {
            too_low = resolution;
        } else {
            too_high = resolution;
            finer = Some(finer.filter(|kept| kept.count < trial.count).unwrap_or(trial));
        }
        if too_high < LOWEST.max(too_low * NARROW) {
            break;
        }
        resolution = match (too_low > 0.0, too_high.is_finite()) {
            (true, true) => (too_low * too_high).sqrt(),
            (true, false) => guess.max(resolution * 1.5),
            _ => guess.min(resolution / 1.5),
        };
    }
    let singletons =
        || Trial { resolution, labels: (0..graph.len()).collect(), count: graph.len() };
    let mut trial = finer.unwrap_or_else(singletons);
    while trial.count > wanted {
        progress.check()?;
        merge_once(graph, points, &mut trial);
    }
    Ok(trial)
}

/// Joins the two most tightly linked communities or, if none touch, the smallest to its nearest.
fn merge_once(graph: &WeightedGraph, points: ArrayView2<f32>, trial: &mut Trial) {
    let coarse = graph.aggregate(&trial.labels, trial.count);
    let strengths = &coarse.strengths;
    let links = coarse.edges.iter().enumerate().flat_map(|(a, row)| {
        row.iter().map(move |edge| {
            let b = edge.index();
            ((a, b), f64::from(edge.value) / (strengths[a] * strengths[b]))
        })
    });
    let nearest_to_smallest = || {
        let smallest = (0..trial.count).min_by(|&a, &b| strengths[a].total_cmp(&strengths[b]))?;
        let means = group_means(points, &trial.labels, trial.count);
        let gap = |other: usize| (&means.row(other) - &means.row(smallest)).pow2().sum();
        let others = (0..trial.count).filter(|&other| other != smallest);
        Some((smallest, others.min_by(|&a, &b| gap(a).total_cmp(&gap(b)))?))
    };
    let tightest = links.max_by(|a, b| a.1.total_cmp(&b.1)).map(|link| link.0);
    let (from, into) = tightest.or_else(nearest_to_smallest).expect("there are two communities");
    trial.labels.iter_mut().filter(|label| **label == from).for_each(|label| *label = into);
    trial.count = renumber(&mut trial.labels);
}
