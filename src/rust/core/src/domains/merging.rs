//! Merging groups of cells, two at a time.

use super::renumber;
use super::states::{self, BOOKS};
use crate::dense::{matrix, product};
use crate::distance::point;
use crate::sparse::Csr;
use crate::{Progress, Result, knob};
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

/// What a cell gains, in nats, by having all its neighbours in its own domain.
const COHESION: f64 = 2.0;

/// A way to value the merging of two groups.
pub(super) trait Linkage {
    fn gain(&self, a: usize, b: usize) -> f64;
    /// Afterwards, only `into` is asked about.
    fn merge(&mut self, from: usize, into: usize);
}

/// Merges `count` groups down to `wanted`, best pair first. Gives each group's new number, and
/// the gain of each merge.
pub(super) fn merge_down(
    linkage: &mut impl Linkage,
    (count, wanted): (usize, usize),
    progress: &Progress,
) -> Result<(Vec<usize>, Vec<f64>)> {
    let mut gains = Array2::zeros((count, count));
    for b in 0..count {
        progress.check()?;
        (0..b).for_each(|a| gains[[b, a]] = linkage.gain(a, b));
    }
    let (mut labels, mut taken): (Vec<usize>, _) = ((0..count).collect(), Vec::new());
    let mut left = labels.clone();
    while left.len() > wanted {
        progress.check()?;
        let pairs = left.iter().enumerate().flat_map(|(rank, &b)| left[..rank].iter().map(move |&a| [b, a]));
        let [from, into] = pairs.max_by(|&x, &y| f64::total_cmp(&gains[x], &gains[y])).expect("two are left");
        taken.push(gains[[from, into]]);
        linkage.merge(from, into);
        left.retain(|&group| group != from);
        labels.iter_mut().filter(|label| **label == from).for_each(|label| *label = into);
        for &other in left.iter().filter(|&&other| other != into) {
            gains[[other.max(into), other.min(into)]] = linkage.gain(other, into);
        }
    }
    renumber(&mut labels);
    Ok((labels, taken))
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
    weighted_log(states.sum() / books) - states.iter().map(|&share| weighted_log(share)).sum::<f64>() / books
}

impl Potts {
    /// `memberships` is cells x groups.
    pub fn new(memberships: ArrayView2<f32>, states: &[u32], adjacency: &Csr) -> Self {
        let (cells, groups) = memberships.dim();
        let mut around = vec![0.0; cells * groups];
        for (sums, edges) in around.chunks_exact_mut(groups).zip(adjacency.iter()) {
            for edge in edges {
                sums.iter_mut().zip(point(memberships, edge.index())).for_each(|(sum, share)| *sum += share);
            }
        }
        let contacts = product(memberships.t(), matrix((cells, groups), around).view());
        let states = states::table(states, memberships).reversed_axes() / cells as f64;
        Self {
            entropies: states.rows().into_iter().map(entropy).collect(),
            contacts: contacts.mapv(f64::from) / adjacency.entries.len().max(1) as f64,
            states,
        }
    }
}

impl Linkage for Potts {
    fn gain(&self, a: usize, b: usize) -> f64 {
        let joined = entropy((&self.states.row(a) + &self.states.row(b)).view());
        let border = self.contacts[[a, b]] + self.contacts[[b, a]];
        f64::from(knob("beta", COHESION as f32)) * border - (joined - self.entropies[a] - self.entropies[b])
    }

    fn merge(&mut self, from: usize, into: usize) {
        add_row(&mut self.states, from, into);
        add_row_and_column(&mut self.contacts, from, into);
        self.entropies[into] = entropy(self.states.row(into));
    }
}

/// Average linkage: the mean product of two groups' points.
pub(super) struct Average {
    products: Array2<f64>,
    sizes: Array1<f64>,
}

impl Average {
    pub fn new(means: ArrayView2<f32>, sizes: Array1<f64>) -> Self {
        let products = product(means, means.t()).mapv(f64::from) * &sizes * sizes.view().insert_axis(Axis(1));
        Self { products, sizes }
    }
}

impl Linkage for Average {
    fn gain(&self, a: usize, b: usize) -> f64 {
        let (x, y) = (self.sizes[a], self.sizes[b]);
        self.products[[a, b]] / (x * y) * (x * y / (x + y)).powf(-f64::from(knob("size", 0.0)))
    }

    fn merge(&mut self, from: usize, into: usize) {
        add_row_and_column(&mut self.products, from, into);
        self.sizes[into] += self.sizes[from];
    }
}
