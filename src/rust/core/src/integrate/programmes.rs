//! The programmes that patients share: the directions along which several of them vary in space.
//!
//! The largest differences between tumours are private to each. Within every one of them, though,
//! tumour differs from stroma along much the same genes. So the shared directions are stressed, each
//! patient is centred between its own kinds of tissue, and a private direction keeps only what the
//! shared ones do not predict.

use super::fade;
use super::structure::{Kinship, Structure};
use super::summary::Summary;
use crate::math::dense::{product, symmetric_eigen, symmetric_power};
use crate::math::kmeans::{Points, group_means};
use crate::math::order::{group_sizes, median};
use crate::math::random::{Purpose, stream};
use crate::{Progress, Result};
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

/// Of the regression on the shared part, as a share of its largest variance. It keeps a programme that a
/// batch hardly has from predicting anything.
const RIDGE: f32 = 0.1;
/// What is left of a private direction counts this much: enough for a domain of one patient to stay.
const PRIVATE_WEIGHT: f32 = 0.6;
/// A batch is of one kind of tissue if it has under the first share of the usual spread along the
/// programmes, and of several from the second.
const UNIFORM_SPREAD: f32 = 0.1;
const VARIED_SPREAD: f32 = 0.25;
/// A batch's middle is that of this many kinds of tissue, averaged over some starts of k-means. A kind
/// counts in full from this share of the cells.
const MAIN_KINDS: usize = 3;
const STARTS: usize = 6;
const MAIN_SHARE: f32 = 0.05;

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Programmes {
    /// Components x programmes, the most widely shared first.
    pub axes: Array2<f32>,
    /// How far each is shared, from 1 down.
    pub weights: Array1<f32>,
    /// How far the programmes take the place of a plain shift, up to 1.
    pub share: f32,
    /// The mean of the fitted batches' centres.
    pub origin: Array1<f32>,
    /// The spatial variance that a fitted batch usually has along the programmes.
    pub usual_spread: f32,
}

pub(super) struct Mapping {
    pub map: Array2<f32>,
    pub offset: Array1<f32>,
    /// The part of the offset that is the batch's own, with its sign turned.
    pub level: Array1<f32>,
}

impl Programmes {
    /// `None` where a shift is enough, or where the batches have too little in common.
    pub(super) fn learn(batches: &[&Summary]) -> Result<Option<Self>> {
        let structures = || batches.iter().map(|batch| &batch.structure);
        let kinship = Kinship::of(structures());
        let share = kinship.differs.unwrap_or(0.0) * kinship.is_related;
        if share == 0.0 {
            return Ok(None);
        }
        let varied = || structures().filter(|structure| !structure.is_uniform);
        let roots: Vec<Array2<f32>> = varied().map(|structure| structure.power(0.5)).collect();
        // The sum over pairs of different batches, so that nothing counts for being strong in one.
        let sum =
            roots.iter().fold(Array2::zeros(roots[0].dim()), |sum: Array2<f32>, root| sum + root);
        let shared = roots.iter().fold(sum.dot(&sum), |shared, root| shared - root.dot(root));
        let (values, axes) = symmetric_eigen(shared.view())?;
        let weights: Array1<f32> =
            values.iter().map(|value| (value / values[0]).max(0.0).sqrt()).collect();
        let means = batches.iter().map(|batch| batch.anchors.mean());
        let origin = means.fold(Array1::zeros(weights.len()), |sum: Array1<f32>, mean| sum + mean)
            / batches.len() as f32;
        let mut programmes = Self { axes, weights, share, origin, usual_spread: 0.0 };
        let spreads = varied().map(|structure| f64::from(programmes.spread(structure)));
        programmes.usual_spread = median(spreads).unwrap_or(0.0) as f32;
        Ok(Some(programmes))
    }

    fn spread(&self, structure: &Structure) -> f32 {
        let along = (&self.axes * &self.weights).t().dot(&structure.directions);
        along.pow2().dot(&structure.shares).sum() * structure.variance
    }

    /// From a batch's components to the programmes.
    pub(super) fn mapping(
        &self,
        batch: &Summary,
        seed: i32,
        progress: &Progress,
    ) -> Result<Mapping> {
        let structure = &batch.structure;
        let identity = Array2::<f32>::eye(self.weights.len());
        let stress = (&self.axes * &self.weights).dot(&self.axes.t());

        // Ridge regression of the batch's spatial variation on its shared part.
        let covariance = structure.power(1.0);
        let stressed = stress.dot(&covariance).dot(&stress);
        let ridge = RIDGE * symmetric_eigen(stressed.view())?.0[0].max(1e-6);
        let inverse = symmetric_power(stressed.view(), ridge, -1.0)?;
        let predicted = stress.dot(&inverse).dot(&stress).dot(&covariance);
        let own_map =
            &stress + (&identity - predicted).dot(&(&identity - &stress)) * PRIVATE_WEIGHT;

        let centre = balanced_centre(batch, &stress, seed, progress)?;
        // A batch of one kind of tissue has no middle. Its place along the programmes says what it is.
        let is_uniform =
            fade(self.spread(structure) / self.usual_spread, VARIED_SPREAD, UNIFORM_SPREAD);
        let place = (&centre - &self.origin).dot(&stress) * is_uniform;
        let own_offset = &place + &self.origin - centre.dot(&own_map);

        let rest = 1.0 - self.share;
        Ok(Mapping {
            map: (own_map * self.share + identity * rest).dot(&self.axes),
            offset: (own_offset * self.share - &self.origin).dot(&self.axes),
            level: ((centre - place) * self.share).dot(&self.axes),
        })
    }
}

/// The middle of a batch's main kinds of tissue, however much there is of each.
fn balanced_centre(
    batch: &Summary,
    stress: &Array2<f32>,
    seed: i32,
    progress: &Progress,
) -> Result<Array1<f32>> {
    let stressed = product(batch.cells.view(), stress.view());
    let (points, mut rng) = (Points::new(stressed.view()), stream(seed, Purpose::Anchors, 1));
    let (mut sum, mut count) = (Array1::zeros(stress.ncols()), 0.0);
    for _ in 0..STARTS {
        let kinds = MAIN_KINDS.min(stressed.nrows());
        let labels = points.kmeans(kinds, 10, &mut rng, progress)?.assignment.labels;
        let means = group_means(batch.cells.view(), &labels, kinds);
        for (mean, size) in means.axis_iter(Axis(0)).zip(group_sizes(&labels)) {
            let weight = (size as f32 / labels.len() as f32 / MAIN_SHARE).min(1.0);
            sum.scaled_add(weight, &mean);
            count += weight;
        }
    }
    Ok(sum / count)
}
