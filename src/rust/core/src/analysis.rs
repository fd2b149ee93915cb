//! The steps after training. They share one neighbour search, and run side by side.

use crate::domains::{self, DomainSettings, Domains};
use crate::neighbours::{Effort, Index, Neighbours};
use crate::order::{inverse, pick};
use crate::pca;
use crate::trajectory::{self, Trajectory};
use crate::{Progress, Result};
use ndarray::Array2;
use serde::Deserialize;
use std::num::NonZeroUsize;

/// A step whose settings are absent is skipped. Neighbour counts are at least 2.
#[derive(Clone, Debug, Deserialize)]
pub struct AnalysisSettings {
    /// Work on this many principal components of the embedding.
    pub n_pcs: Option<NonZeroUsize>,
    pub domains: Option<DomainSettings>,
    pub psm_neighbors: Option<NonZeroUsize>,
    pub seed: i32,
}

/// `embedding` is row-major. `roots` lists the cells that may be the root.
pub fn analyse(
    embedding: Array2<f32>,
    roots: &[usize],
    settings: &AnalysisSettings,
    progress: &Progress,
) -> Result<(Option<Domains>, Option<Trajectory>)> {
    progress.begin("Finding neighbours")?;
    let points = match settings.n_pcs {
        Some(count) => pca::of_dense(embedding, count.get())?.scores,
        None => embedding,
    };
    let index = Index::new(points, Effort::default(), settings.seed, progress)?;
    let (points, seed, slots) = (index.points.view(), settings.seed, inverse(&index.order));
    let roots = &pick(&slots, roots);
    let k = settings.psm_neighbors.max(settings.domains.as_ref().map(|step| step.domain_neighbors));
    let neighbours = Neighbours::find(&index, k.map_or(2, NonZeroUsize::get), progress)?;
    progress.begin(if settings.domains.is_some() {
        "Finding domains"
    } else {
        "Ordering cells"
    })?;
    let (domains, trajectory) = rayon::join(
        || {
            settings
                .domains
                .as_ref()
                .map(|step| domains::find(points, &neighbours, step, seed, progress))
        },
        || {
            settings
                .psm_neighbors
                .map(|k| trajectory::find(points, &neighbours, k, roots, seed, progress))
        },
    );
    let domains = domains.transpose()?.map(|found| Domains {
        labels: pick(&found.labels, &slots),
        confidence: pick(&found.confidence, &slots),
        ..found
    });
    let trajectory = trajectory.transpose()?.map(|found| Trajectory {
        pseudotime: pick(&found.pseudotime, &slots),
        root: index.order[found.root],
    });
    Ok((domains, trajectory))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{correlation, settings, uniform};

    #[test]
    fn results_on_many_cells_come_back_in_the_inputs_order() {
        // Two bars with a gap between them, and too many cells for the exact search.
        let mut points = uniform((21_000, 2), 1);
        points.column_mut(0).mapv_inplace(|x| 5.0 * x + x.signum());
        let along: Vec<f64> = points.column(0).iter().map(|&x| x.into()).collect();
        let first = along.iter().position(|&x| x < -5.95).unwrap();
        let settings = settings!("seed": 1, "psm_neighbors": 20, "domains": {
            "n_domains": 2, "resolution": 1.0, "cluster_method": "kmeans", "n_starts": 2, "domain_neighbors": 20
        });
        let (domains, trajectory) =
            analyse(points, &[first], &settings, &Progress::default()).unwrap();
        let (labels, trajectory) = (domains.unwrap().labels, trajectory.unwrap());
        assert!(
            labels.iter().zip(&along).all(|(&label, &x)| (label == labels[first]) == (x < 0.0))
        );
        assert_eq!((trajectory.root, trajectory.pseudotime[first]), (first, 0.0));
        assert!(correlation(&trajectory.pseudotime, &along) > 0.95);
    }
}
