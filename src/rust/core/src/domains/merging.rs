//! Merging groups of cells, two at a time.

use super::renumber;
use super::states::{self, BOOKS};
use crate::math::dense::{matrix, product};
use crate::math::propagate::propagate;
use crate::math::sparse::Csr;
use crate::{Progress, Result};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

/// What a cell gains, in nats, by having all its neighbours in its own domain. Tuned on labelled
/// sections: with less, rims stay as domains, and with more, thin layers are merged away.
const COHESION: f64 = 2.75;

/// A way to value the merging of two groups.
pub(super) trait Linkage {
    fn gain(&self, a: usize, b: usize) -> f64;
    /// Afterwards, only `into` is asked about.
    fn merge(&mut self, from: usize, into: usize);
}

pub(super) struct Merge {
    pub from: usize,
    pub into: usize,
    pub gain: f64,
}

pub(super) struct Merged {
    /// The new number of each group.
    pub labels: Vec<usize>,
    pub merges: Vec<Merge>,
}

/// Merges `count` groups down to `wanted`, best pair first.
pub(super) fn merge_down(
    linkage: &mut impl Linkage,
    count: usize,
    wanted: usize,
    progress: &Progress,
) -> Result<Merged> {
    let mut gains = Array2::zeros((count, count));
    for b in 0..count {
        progress.check()?;
        (0..b).for_each(|a| gains[[b, a]] = linkage.gain(a, b));
    }
    let (mut labels, mut merges): (Vec<usize>, _) = ((0..count).collect(), Vec::new());
    let mut left = labels.clone();
    while left.len() > wanted {
        progress.check()?;
        let pairs = left
            .iter()
            .enumerate()
            .flat_map(|(rank, &b)| left[..rank].iter().map(move |&a| [b, a]));
        let [from, into] =
            pairs.max_by(|&x, &y| f64::total_cmp(&gains[x], &gains[y])).expect("two are left");
        merges.push(Merge { from, into, gain: gains[[from, into]] });
        linkage.merge(from, into);
        left.retain(|&group| group != from);
        labels.iter_mut().filter(|label| **label == from).for_each(|label| *label = into);
        for &other in left.iter().filter(|&&other| other != into) {
            gains[[other.max(into), other.min(into)]] = linkage.gain(other, into);
        }
    }
    renumber(&mut labels);
    Ok(Merged { labels, merges })
}

fn add_row(values: &mut Array2<f64>, from: usize, into: usize) {
    let row = values.row(from).to_owned();
    values.row_mut(into).scaled_add(1.0, &row);
}

fn add_row_and_column(values: &mut Array2<f64>, from: usize, into: usize) {
    for _ in 0..2 {
        add_row(values, from, into);
        values.swap_axes(0, 1);
    }
}

/// The change in a Potts model's log-probability, for each cell: a merge loses what the two
/// groups told about their cells' states, and gains the border between them.
pub(super) struct Potts {
    /// Groups x states, as shares of all cells.
    states: Array2<f64>,
    entropies: Vec<f64>,
    /// The share of all edges that lead from one group to another.
    contacts: Array2<f64>,
}

/// A group's part in the entropy of the states.
fn entropy(states: ArrayView1<f64>) -> f64 {
    let weighted_log = |share: f64| if share > 1e-12 { share * share.ln() } else { 0.0 };
    let books = BOOKS as f64;
    weighted_log(states.sum() / books)
        - states.iter().map(|&share| weighted_log(share)).sum::<f64>() / books
}

impl Potts {
    /// `memberships` is cells x groups.
    pub fn new(memberships: ArrayView2<f32>, states: &[u32], adjacency: &Csr) -> Self {
        let (cells, groups) = memberships.dim();
        let around =
            propagate(adjacency, memberships.to_slice().expect("row-major"), &vec![0.0; groups]);
        let contacts = product(memberships.t(), matrix((cells, groups), around).view());
        let states = states::table(states, memberships).reversed_axes() / cells as f64;
        Self {
            entropies: states.rows().into_iter().map(entropy).collect(),
            contacts: contacts.mapv(f64::from) / adjacency.entries.len().max(1) as f64,
            states,
        }
    }

    /// The log-probability for each cell, over that of a single group.
    pub fn score(&self) -> f64 {
        let whole = entropy(self.states.sum_axis(Axis(0)).view());
        let border = self.contacts.sum() - self.contacts.diag().sum();
        whole - self.entropies.iter().sum::<f64>() - COHESION * border
    }
}

impl Linkage for Potts {
    fn gain(&self, a: usize, b: usize) -> f64 {
        let joined = entropy((&self.states.row(a) + &self.states.row(b)).view());
        let border = self.contacts[[a, b]] + self.contacts[[b, a]];
        COHESION * border - (joined - self.entropies[a] - self.entropies[b])
    }

    fn merge(&mut self, from: usize, into: usize) {
        add_row(&mut self.states, from, into);
        add_row_and_column(&mut self.contacts, from, into);
        self.entropies[into] = entropy(self.states.row(into));
    }
}

/// Average linkage: the mean product of two groups' points. With a `size_power` above zero, small
/// groups are merged sooner.
pub(super) struct Average {
    products: Array2<f64>,
    sizes: Array1<f64>,
    size_power: i32,
}

impl Average {
    pub fn new(means: ArrayView2<f32>, sizes: Array1<f64>, size_power: i32) -> Self {
        let products =
            product(means, means.t()).mapv(f64::from) * &sizes * sizes.view().insert_axis(Axis(1));
        Self { products, sizes, size_power }
    }
}

impl Linkage for Average {
    fn gain(&self, a: usize, b: usize) -> f64 {
        let smallness = self.sizes[a].recip() + self.sizes[b].recip();
        self.products[[a, b]] / (self.sizes[a] * self.sizes[b]) * smallness.powi(self.size_power)
    }

    fn merge(&mut self, from: usize, into: usize) {
        add_row_and_column(&mut self.products, from, into);
        self.sizes[into] += self.sizes[from];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::sparse::Entry;
    use crate::testing::uniform;

    /// The mean log-probability of the cells' states within their groups, plus their cohesion.
    fn objective(labels: &[usize], states: &[u32], adjacency: &Csr) -> f64 {
        let of_cell = |cell: usize| {
            let group: Vec<usize> =
                (0..labels.len()).filter(|&other| labels[other] == labels[cell]).collect();
            let log_share = |row: usize| {
                let alike = group
                    .iter()
                    .filter(|&&other| states::rows(states[other]).any(|own| own == row));
                (alike.count() as f64 / group.len() as f64).ln()
            };
            let agreeing =
                adjacency.row(cell).iter().filter(|edge| labels[edge.index()] == labels[cell]);
            states::rows(states[cell]).map(log_share).sum::<f64>() / BOOKS as f64
                + COHESION * agreeing.count() as f64 / 2.0
        };
        (0..labels.len()).map(of_cell).sum::<f64>() / labels.len() as f64
    }

    #[test]
    fn the_gains_of_merging_add_up_to_the_change_in_the_potts_objective() {
        let progress = Progress::default();
        let ring = (0..90)
            .flat_map(|cell| [1, 89].map(|step| (cell, Entry::new((cell + step) % 90, 1.0))));
        let adjacency = Csr::from_pairs((90, 90), ring);
        let states = states::of(uniform((90, 3), 1).view(), 1, &progress).unwrap();
        let labels: Vec<usize> = (0..90).map(|cell| cell * cell / 100 % 7).collect();
        let memberships =
            Array2::from_shape_fn((90, 7), |(cell, group)| f32::from(labels[cell] == group));
        let mut potts = Potts::new(memberships.view(), &states, &adjacency);
        let over_one =
            objective(&labels, &states, &adjacency) - objective(&[0; 90], &states, &adjacency);
        assert!((potts.score() - over_one).abs() < 1e-5);
        let Merged { labels: merged, merges } = merge_down(&mut potts, 7, 3, &progress).unwrap();
        let change = objective(&crate::math::order::pick(&merged, &labels), &states, &adjacency)
            - objective(&labels, &states, &adjacency);
        assert!(
            (merges.iter().map(|merge| merge.gain).sum::<f64>() - change).abs() < 1e-5
                && change > 0.05
        );
    }

    #[test]
    fn average_linkage_weighs_groups_by_their_size() {
        let means =
            ndarray::arr2(&[[1.0, 0.0, 0.0], [0.9, 0.0, 0.5], [0.0, 0.3, 1.0], [0.0, 1.0, 0.0]]);
        let merged = |sizes: [f64; 4]| {
            let mut average = Average::new(means.view(), sizes.into_iter().collect(), 0);
            merge_down(&mut average, 4, 2, &Progress::default()).unwrap().labels
        };
        // The third group's mean product with the first two is 0.05 or 0.45, and 0.3 with the last.
        assert_eq!(merged([9.0, 1.0, 1.0, 1.0]), [0, 0, 1, 1]);
        assert_eq!(merged([1.0, 9.0, 1.0, 1.0]), [0, 0, 0, 1]);
    }
}
