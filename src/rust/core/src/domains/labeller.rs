//! Labels for new cells: each takes the domain, confidence and pSM of the fit's cells most like it.

use super::borders::redraw;
use crate::math::dense::{product, select, symmetric_eigen, symmetric_power};
use crate::math::kmeans::group_means;
use crate::math::landmarks::Nearest;
use crate::math::order::{groups, inverse, label_count, pick};
use crate::math::pca::{self, Projection};
use crate::math::random::{Purpose, stream, subset};
use crate::space::Tissue;
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};

/// Cells of the fit that are kept: as many as a Visium section has, in a third of a megabyte.
const EXAMPLES: usize = 4000;
/// A rare domain keeps at least this many, so that it can still win a vote.
const MIN_EXAMPLES_PER_DOMAIN: usize = 50;
/// Principal components in which cells are compared: the most that the consensus reads.
const DIMS: usize = 20;

/// A domain, confidence and pSM for each of some cells.
#[derive(Deserialize, Serialize)]
pub struct Annotation {
    pub labels: Vec<usize>,
    pub confidence: Vec<f64>,
    pub psm: Vec<f64>,
}

#[derive(Deserialize, Serialize)]
pub struct Labeller {
    /// From the embedding to its principal components.
    pub(crate) projection: Projection,
    /// From those to the directions that separate the domains.
    pub(crate) discriminants: Array2<f32>,
    /// The principal components of the kept cells, and what is `known` of them.
    pub(crate) examples: Array2<f32>,
    pub(crate) known: Annotation,
    /// Whether the fit redrew its borders from cell states, as the consensus does.
    pub(crate) redraws_borders: bool,
}

impl Labeller {
    pub fn learn(
        embedding: ArrayView2<f32>,
        cells: &Annotation,
        redraws_borders: bool,
        seed: i32,
    ) -> Result<Self> {
        let mut rng = stream(seed, Purpose::Landmarks, 1);
        let draw = |domain: Vec<usize>| {
            let quota = (EXAMPLES * domain.len() / cells.labels.len()).max(MIN_EXAMPLES_PER_DOMAIN);
            pick(&domain, &subset(domain.len(), quota, &mut rng))
        };
        let kept: Vec<usize> = groups(&cells.labels).into_iter().flat_map(draw).collect();
        let pca::Components { projection, scores } = pca::of_dense(select(embedding, &kept), DIMS)?;
        let known = Annotation {
            labels: pick(&cells.labels, &kept),
            confidence: pick(&cells.confidence, &kept),
            psm: pick(&cells.psm, &kept),
        };
        let discriminants = discriminants(scores.view(), &known.labels)?;
        Ok(Self { projection, discriminants, examples: scores, known, redraws_borders })
    }

    /// `embedding`, `states` and the result are in the caller's order of cells.
    pub(crate) fn apply(
        &self,
        embedding: ArrayView2<f32>,
        states: Option<&[u32]>,
        tissue: &Tissue,
        seed: i32,
        progress: &Progress,
    ) -> Result<Annotation> {
        progress.begin("Labelling cells")?;
        let (points, known) = (self.projection.project(embedding), &self.known);
        let psm = Nearest::find(self.examples.clone(), points.view(), seed, progress)?
            .mean(|_, example| known.psm[example]);

        let separated = |points: &Array2<f32>| product(points.view(), self.discriminants.view());
        let nearest =
            Nearest::find(separated(&self.examples), separated(&points).view(), seed, progress)?;
        let mut labels = nearest.vote(&known.labels);
        if let Some(states) = states.filter(|_| self.redraws_borders) {
            let order = &tissue.layout.order;
            let redrawn =
                redraw(&pick(&labels, order), &pick(states, order), &tissue.adjacency, progress)?;
            labels = pick(&redrawn.labels, &inverse(order));
        }
        let confidence = nearest.confidence(&labels, &known.labels, &known.confidence);
        Ok(Annotation { labels, confidence, psm })
    }
}

/// Fisher's directions: those in which the domains' means differ most, against the spread within.
fn discriminants(points: ArrayView2<f32>, labels: &[usize]) -> Result<Array2<f32>> {
    let count = label_count(labels);
    let means = group_means(points, labels, count).select(Axis(0), labels);
    let residuals = &points - &means;
    let ridge = 0.01 * points.pow2().sum() / points.ncols() as f32 + 1e-12;
    let whitening = symmetric_power(product(residuals.t(), residuals.view()).view(), ridge, -0.5)?;
    let apart = means.dot(&whitening);
    let (_, directions) = symmetric_eigen(product(apart.t(), apart.view()).view())?;
    // A few more than separate the means, for domains that were merged from unlike parts.
    Ok(whitening.dot(&directions.slice(s![.., ..points.ncols().min(count + 2)])))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{bands, correlation, grid, uniform};

    #[test]
    fn a_faint_axis_that_separates_domains_outweighs_loud_ones_that_do_not() {
        let tissue = grid(30);
        let labels = bands(&tissue, 3);
        let embed = |seed: i32| {
            let mut embedding = uniform((900, 12), seed) * 2.0;
            let faint = labels.iter().zip(embedding.column_mut(11));
            faint.for_each(|(&label, value)| *value = label as f32 + 0.1 * *value);
            embedding.column_mut(0).mapv_inplace(|value| 3.0 * value);
            embedding
        };
        let along = |embedding: &Array2<f32>| -> Vec<f64> {
            embedding.column(0).iter().map(|&value| f64::from(value + 6.0) / 12.0).collect()
        };
        let (fitted, new) = (embed(1), embed(2));
        let known =
            Annotation { labels: labels.clone(), confidence: vec![0.8; 900], psm: along(&fitted) };
        let labeller = Labeller::learn(fitted.view(), &known, false, 1).unwrap();
        let found = labeller.apply(new.view(), None, &tissue, 1, &Progress::default()).unwrap();
        assert_eq!(found.labels, labels);
        assert!(correlation(&found.psm, &along(&new)) > 0.95);
        assert!(found.confidence.iter().all(|&confidence| confidence > 0.4 && confidence < 0.81));
    }

    #[test]
    fn a_rare_domain_keeps_its_examples() {
        let labels: Vec<usize> = (0..40_000).map(|cell| usize::from(cell < 60)).collect();
        let known = Annotation { labels, confidence: vec![1.0; 40_000], psm: vec![0.0; 40_000] };
        let labeller = Labeller::learn(uniform((40_000, 3), 1).view(), &known, false, 1).unwrap();
        let sizes = crate::math::order::group_sizes(&labeller.known.labels);
        assert_eq!(sizes, [3994, MIN_EXAMPLES_PER_DOMAIN]);
    }
}
