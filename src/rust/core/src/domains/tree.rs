//! The merge tree of a clustering, by Ward's method in the embedding.

use super::merging::{Linkage, merge_down};
use crate::math::kmeans::group_means;
use crate::math::order::group_sizes;
use crate::{Progress, Result};
use ndarray::{Array2, ArrayView2};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node {
    Domain(usize),
    /// An earlier branch, by its index.
    Branch(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Branch {
    pub children: [Node; 2],
    /// The root of twice the sum of squares that the merge adds, as in R's `"ward.D2"`.
    pub height: f64,
}

struct Ward {
    means: Array2<f64>,
    sizes: Vec<f64>,
}

impl Linkage for Ward {
    fn gain(&self, a: usize, b: usize) -> f64 {
        let gaps = self.means.row(a).into_iter().zip(self.means.row(b));
        let squared: f64 = gaps.map(|(a, b)| (a - b).powi(2)).sum();
        -squared * self.sizes[a] * self.sizes[b] / (self.sizes[a] + self.sizes[b])
    }

    fn merge(&mut self, from: usize, into: usize) {
        self.sizes[into] += self.sizes[from];
        let towards = &self.means.row(from) - &self.means.row(into);
        self.means.row_mut(into).scaled_add(self.sizes[from] / self.sizes[into], &towards);
    }
}

/// Every label below the highest must occur.
pub(super) fn ward(
    points: ArrayView2<f32>,
    labels: &[usize],
    progress: &Progress,
) -> Result<Vec<Branch>> {
    let sizes: Vec<f64> = group_sizes(labels).into_iter().map(|size| size as f64).collect();
    let count = sizes.len();
    let mut ward = Ward { means: group_means(points, labels, count).mapv(f64::from), sizes };
    let mut nodes: Vec<Node> = (0..count).map(Node::Domain).collect();
    let merges = merge_down(&mut ward, count, 1, progress)?.merges;
    let branches = merges.into_iter().enumerate().map(|(index, merge)| {
        let children = [nodes[merge.into], nodes[merge.from]];
        nodes[merge.into] = Node::Branch(index);
        Branch { children, height: (-2.0 * merge.gain).sqrt() }
    });
    Ok(branches.collect())
}
