//! Domains as the consensus of many mixtures, and the evidence for their number.
//!
//! Each mixture is fitted with a few components too many, which are then merged by what they
//! tell about cell states and by the borders that they share.

use super::borders::{redraw, restore_lost};
use super::merging::{Average, Potts, merge_down};
use super::mixture::{Fitting, Mixture};
use super::{Domains, renumber};
use crate::dense::{matrix, product_into, select};
use crate::distance::{Panels, point};
use crate::kmeans::{assign, group_means, lloyd};
use crate::order::{group_sizes, inverse, largest, pick};
use crate::parallel::blocks;
use crate::random::{Purpose, stream};
use crate::space::{Layout, Patch};
use crate::sparse::Csr;
use crate::{Progress, Result, pca};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rand::RngExt;
use rayon::prelude::*;
use std::ops::RangeInclusive;

/// A mixture sees this many leading components of the embedding.
const DIMS: RangeInclusive<usize> = 6..=20;
/// It has this many components more than there are domains.
const SPARE: RangeInclusive<usize> = 2..=8;
/// Components are divided by this power of their deviation, so that weak ones are heard.
const WHITENING: f32 = 0.5;
const FITTING: Fitting = Fitting { ridge: 0.03, tolerance: 2e-3 };
/// Mixtures times domains; fewer mixtures are fitted where they would pass it.
const MAX_MEMBERSHIPS: usize = 3000;
/// Cells that the mixtures treat alike form at least this many groups, which are then linked.
const MIN_GROUPS: usize = 60;
/// The most domains that are chosen without being asked for, and the mixtures that choose.
const MAX_CHOSEN: usize = 30;
const CHOOSERS: usize = 8;
/// What multiplying the number of domains by e must gain, as a share of the most that any gains.
const PARSIMONY: f64 = 0.19;
/// Cells in a run of the sample: enough to hold some edges.
const RUN: usize = 16;

/// Where the cells lie, and their own states.
pub struct Tissue<'a> {
    pub(crate) layout: &'a Layout,
    pub(crate) adjacency: &'a Csr,
    /// In the input's order.
    pub(crate) states: &'a [u32],
}

/// The cells that the mixtures are fitted to.
struct Sample<'a> {
    /// Cells x dimensions, and its transpose.
    rows: Array2<f32>,
    columns: Array2<f32>,
    states: Vec<u32>,
    adjacency: Csr,
    seed: i32,
    progress: &'a Progress,
}

struct Member {
    mixture: Mixture,
    /// The domain of each component.
    domains: Vec<usize>,
    /// Of each merge.
    gains: Vec<f64>,
}

impl Sample<'_> {
    fn member(
        &self,
        index: usize,
        components: RangeInclusive<usize>,
        wanted: usize,
    ) -> Result<Member> {
        let mut rng = stream(self.seed, Purpose::Clustering, index + 1);
        let dims = rng.random_range(DIMS).min(self.rows.ncols());
        let count = rng.random_range(components).min(self.rows.nrows());
        let (rows, columns) = (self.rows.slice(s![.., ..dims]), self.columns.slice(s![..dims, ..]));
        let start = lloyd((rows, &Panels::new(rows)), count, 3, &mut rng, self.progress)?.1.labels;
        let (mixture, _) = Mixture::fit(columns, (&start, count), FITTING, self.progress)?;
        let memberships = mixture.memberships(columns).0.reversed_axes();
        let mut potts =
            Potts::new(memberships.as_standard_layout().view(), &self.states, &self.adjacency);
        let (domains, gains) = merge_down(&mut potts, (count, wanted), self.progress)?;
        Ok(Member { mixture, domains, gains })
    }

    /// For 1, 2, ... domains: the gain over one domain as a share of the largest, less the cost
    /// of their number.
    fn evidence(&self) -> Result<Vec<f64>> {
        let most = (self.rows.nrows() / 15).clamp(2, MAX_CHOSEN);
        let members = (0..CHOOSERS).into_par_iter().map(|index| self.member(index, most..=most, 1));
        let mut curve = vec![0.0; most];
        for member in members.collect::<Result<Vec<_>>>()? {
            let mut total = 0.0;
            for (sum, gain) in curve[1..].iter_mut().zip(member.gains.iter().rev()) {
                total -= gain;
                *sum += total / CHOOSERS as f64;
            }
        }
        let top = curve[largest(&curve)].max(0.01);
        Ok(curve
            .iter()
            .zip(1..)
            .map(|(gain, count)| gain / top - PARSIMONY * f64::from(count).ln())
            .collect())
    }

    /// Average linkage on how often two cells share a domain, then a few rounds of k-means. Gives
    /// the centre of each domain among the stacked memberships, and the sample's labels.
    fn agree(&self, stacked: ArrayView2<f32>, wanted: usize) -> Result<(Array2<f32>, Vec<usize>)> {
        let (panels, mut rng) = (Panels::new(stacked), stream(self.seed, Purpose::Clustering, 0));
        let count = (2 * wanted).max(MIN_GROUPS).min(stacked.nrows());
        let mut labels = lloyd((stacked, &panels), count, 2, &mut rng, self.progress)?.1.labels;
        let count = renumber(&mut labels);
        let sizes: Array1<f64> = group_sizes(&labels).iter().map(|&size| size as f64).collect();
        let mut average = Average::new(group_means(stacked, &labels, count).view(), sizes);
        let merged = merge_down(&mut average, (count, wanted), self.progress)?.0;
        let (mut labels, count) = (pick(&merged, &labels), count.min(wanted));
        for _ in 0..3 {
            let centres = group_means(stacked, &labels, count);
            let mut moved = assign(&panels, centres.view(), self.progress)?.labels;
            restore_lost(&mut moved, &labels);
            labels = moved;
        }
        Ok((group_means(stacked, &labels, count), labels))
    }
}

/// Every member's memberships of its `wanted` domains, stacked, for each column of `points`.
fn stack(members: &[Member], wanted: usize, points: ArrayView2<f32>) -> Array2<f32> {
    let mut stacked = Array2::zeros((members.len() * wanted, points.ncols()));
    for (member, mut rows) in members.iter().zip(stacked.axis_chunks_iter_mut(Axis(0), wanted)) {
        let memberships =
            member.mixture.memberships(points.slice(s![..member.mixture.dims(), ..])).0;
        for (row, &domain) in memberships.rows().into_iter().zip(&member.domains) {
            rows.row_mut(domain).scaled_add(1.0, &row);
        }
    }
    stacked
}

/// Without `wanted`, the number of domains is chosen.
pub(super) fn find(
    embedding: ArrayView2<f32>,
    tissue: &Tissue,
    (wanted, mixtures, budget): (Option<usize>, usize, usize),
    seed: i32,
    progress: &Progress,
) -> Result<Domains> {
    let order = &tissue.layout.order;
    let patch =
        Patch::sample(tissue.adjacency, (budget, RUN), 0, &mut stream(seed, Purpose::Tiles, 1));
    let fitted = pca::of_dense(select(embedding, &pick(order, &patch.cells)), *DIMS.end())?;
    let deviations = fitted.scores.std_axis(Axis(0), 0.0);
    let scales = deviations
        .mapv(|deviation| deviation.max(1e-4 * deviations[0]).max(1e-20).powf(-WHITENING));
    let frame = pca::Frame { axes: fitted.frame.axes * &scales, ..fitted.frame };
    let rows = fitted.scores * &scales;
    let states = pick(tissue.states, order);
    let sample = Sample {
        columns: rows.t().as_standard_layout().into_owned(),
        states: pick(&states, &patch.cells),
        adjacency: patch.adjacency,
        rows,
        seed,
        progress,
    };

    let evidence = wanted.is_none().then(|| sample.evidence()).transpose()?;
    let wanted = wanted.or(evidence.as_deref().map(|curve| 2 + largest(&curve[1..]))).unwrap_or(1);
    let components = wanted + SPARE.start()..=wanted + SPARE.end();
    let members = (0..mixtures.min(MAX_MEMBERSHIPS / wanted).max(1)).into_par_iter();
    let members: Vec<Member> = members
        .map(|index| sample.member(index, components.clone(), wanted))
        .collect::<Result<_>>()?;
    let parts = sample.columns.axis_chunks_iter(Axis(1), 512).collect::<Vec<_>>().into_par_iter();
    let parts = parts.map(|points| {
        stack(&members, wanted, points)
            .t()
            .as_standard_layout()
            .into_owned()
            .into_raw_vec_and_offset()
            .0
    });
    let stacked =
        matrix((patch.cells.len(), members.len() * wanted), parts.collect::<Vec<_>>().concat());
    let (centres, sampled) = sample.agree(stacked.view(), wanted)?;

    // A cell's affinity to a domain is how often the mixtures put it with that domain's cells.
    let (domains, lengths) = (centres.nrows(), centres.pow2().sum_axis(Axis(1)) / 2.0);
    let parts = blocks(order.len(), 512).map(|cells| {
        progress.check()?;
        let points = frame.project(select(embedding, &order[cells.clone()]).view());
        let mut affinities = vec![0.0; cells.len() * domains];
        product_into(&mut affinities, stack(&members, wanted, points.t()).t(), centres.t());
        Ok(affinities)
    });
    let affinities = matrix((order.len(), domains), parts.collect::<Result<Vec<_>>>()?.concat());
    let nearest =
        |cell| largest((&affinities.row(cell) - &lengths).as_slice().expect("a new array"));
    let mut labels: Vec<usize> = (0..order.len()).into_par_iter().map(nearest).collect();
    patch.cells.iter().zip(sampled).for_each(|(&cell, label)| labels[cell] = label);

    let (labels, probabilities) = redraw(&labels, &states, tissue.adjacency, progress)?;
    let confidence = |&cell: &usize| {
        let own = point(affinities.view(), cell);
        f64::from(probabilities[cell] * own[labels[cell]] / own.iter().sum::<f32>()).clamp(0.0, 1.0)
    };
    let rows = inverse(order);
    Ok(Domains {
        labels: pick(&labels, &rows),
        confidence: rows.iter().map(confidence).collect(),
        resolution: None,
        evidence,
    })
}
