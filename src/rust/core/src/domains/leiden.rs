//! The Leiden algorithm (Traag et al. 2019) for weighted modularity with a resolution.

use super::renumber;
use crate::math::random::Generator;
use crate::math::sparse::{Csr, Entry};
use crate::{Progress, Result};
use rand::seq::SliceRandom;
use std::collections::VecDeque;

const MAX_PASSES: usize = 8;
/// A pass that adds less modularity than this is the last.
const MIN_GAIN: f64 = 2e-4;

/// An undirected graph. A node's own loop counts in its strength and is not among the edges.
pub(super) struct WeightedGraph {
    pub edges: Csr,
    pub strengths: Vec<f64>,
}

/// The weight from one node, or group, to each community.
struct Tally {
    weights: Vec<f64>,
    touched: Vec<usize>,
}

impl Tally {
    fn new(communities: usize) -> Self {
        Self { weights: vec![0.0; communities], touched: Vec::new() }
    }

    #[inline(always)]
    fn add(&mut self, community: usize, weight: f32) {
        if self.weights[community] == 0.0 {
            self.touched.push(community);
        }
        self.weights[community] += f64::from(weight);
    }

    fn drain(&mut self) -> impl Iterator<Item = (usize, f64)> {
        let take = |community: usize| (community, std::mem::take(&mut self.weights[community]));
        self.touched.drain(..).map(take)
    }
}

impl WeightedGraph {
    pub fn new(edges: Csr) -> Self {
        Self { strengths: edges.row_sums(), edges }
    }

    pub fn len(&self) -> usize {
        self.strengths.len()
    }

    fn totals(&self, labels: &[usize]) -> Vec<f64> {
        let mut totals = vec![0.0; self.len()];
        labels.iter().zip(&self.strengths).for_each(|(&label, strength)| totals[label] += strength);
        totals
    }

    pub fn modularity(&self, labels: &[usize], resolution: f64) -> f64 {
        let crossing = self.edges.iter().zip(labels).map(|(row, &own)| {
            let outside = row.iter().filter(|edge| labels[edge.index()] != own);
            outside.map(|edge| f64::from(edge.value)).sum::<f64>()
        });
        let total: f64 = self.strengths.iter().sum();
        let expected: f64 = self.totals(labels).iter().map(|sum| (sum / total).powi(2)).sum();
        1.0 - crossing.sum::<f64>() / total - resolution * expected
    }

    /// Community labels, numbered from zero.
    pub fn leiden(
        &self,
        resolution: f64,
        rng: &mut Generator,
        progress: &Progress,
    ) -> Result<Vec<usize>> {
        let price = resolution / self.strengths.iter().sum::<f64>();
        let (mut labels, mut quality) = ((0..self.len()).collect(), f64::MIN);
        for _ in 0..MAX_PASSES {
            labels = self.improve(labels, price, rng, progress)?;
            let before = std::mem::replace(&mut quality, self.modularity(&labels, resolution));
            if quality - before < MIN_GAIN {
                break;
            }
        }
        renumber(&mut labels);
        Ok(labels)
    }

    /// Moves nodes, then does the same for the connected parts of each community, and so on.
    fn improve(
        &self,
        mut labels: Vec<usize>,
        price: f64,
        rng: &mut Generator,
        progress: &Progress,
    ) -> Result<Vec<usize>> {
        self.move_nodes(&mut labels, price, rng, progress)?;
        renumber(&mut labels);
        let mut parts = self.refine(&labels, price, rng, progress)?;
        let count = renumber(&mut parts);
        if count == self.len() {
            return Ok(parts);
        }
        let mut start = vec![0; count];
        parts.iter().zip(&labels).for_each(|(&part, &label)| start[part] = label);
        let coarse = self.aggregate(&parts, count).improve(start, price, rng, progress)?;
        Ok(parts.into_iter().map(|part| coarse[part]).collect())
    }

    /// Random within windows that fit the cache.
    fn shuffled_nodes(&self, rng: &mut Generator) -> Vec<usize> {
        let mut nodes: Vec<usize> = (0..self.len()).collect();
        nodes.chunks_mut(8192).for_each(|window| window.shuffle(rng));
        nodes
    }

    fn move_nodes(
        &self,
        labels: &mut [usize],
        price: f64,
        rng: &mut Generator,
        progress: &Progress,
    ) -> Result<()> {
        let (mut totals, mut sizes) = (self.totals(labels), vec![0_usize; self.len()]);
        labels.iter().for_each(|&label| sizes[label] += 1);
        let mut vacant: Vec<usize> = (0..self.len()).filter(|&label| sizes[label] == 0).collect();
        let (mut queue, mut queued) =
            (VecDeque::from(self.shuffled_nodes(rng)), vec![true; self.len()]);
        let mut tally = Tally::new(self.len());
        while let Some(node) = queue.pop_front() {
            progress.check()?;
            queued[node] = false;
            let (own, strength, row) = (labels[node], self.strengths[node], self.edges.row(node));
            row.iter().for_each(|edge| tally.add(labels[edge.index()], edge.value));
            totals[own] -= strength;
            sizes[own] -= 1;
            let gain = |label: usize, weight: f64| weight - price * strength * totals[label];
            // The margin stops rounding error from moving a node back and forth.
            let mut best = (own, gain(own, tally.weights[own]) + 1e-10 * strength);
            let alone = vacant.last().filter(|_| sizes[own] > 0).map(|&label| (label, 0.0));
            for (label, weight) in tally.drain().chain(alone) {
                if gain(label, weight) > best.1 {
                    best = (label, gain(label, weight));
                }
            }
            let target = best.0;
            totals[target] += strength;
            sizes[target] += 1;
            if target == own {
                continue;
            }
            labels[node] = target;
            if vacant.last() == Some(&target) {
                vacant.pop();
            }
            if sizes[own] == 0 {
                vacant.push(own);
            }
            for other in row.iter().map(|edge| edge.index()) {
                if labels[other] != target && !std::mem::replace(&mut queued[other], true) {
                    queue.push_back(other);
                }
            }
        }
        Ok(())
    }

    /// Splits each community into connected parts, by merging nodes that are still alone.
    fn refine(
        &self,
        labels: &[usize],
        price: f64,
        rng: &mut Generator,
        progress: &Progress,
    ) -> Result<Vec<usize>> {
        let mut parts: Vec<usize> = (0..self.len()).collect();
        let (mut totals, mut alone) = (self.strengths.clone(), vec![true; self.len()]);
        let mut tally = Tally::new(self.len());
        for node in self.shuffled_nodes(rng) {
            progress.check()?;
            if !alone[node] {
                continue;
            }
            let inside =
                self.edges.row(node).iter().filter(|edge| labels[edge.index()] == labels[node]);
            inside.for_each(|edge| tally.add(parts[edge.index()], edge.value));
            let strength = self.strengths[node];
            let gains = tally
                .drain()
                .map(|(part, weight)| (part, weight - price * strength * totals[part]));
            if let Some((part, _)) =
                gains.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|best| best.1 >= 0.0)
            {
                parts[node] = part;
                totals[part] += strength;
                alone[part] = false;
            }
        }
        Ok(parts)
    }

    /// The graph with one node for each of `count` groups.
    pub fn aggregate(&self, groups: &[usize], count: usize) -> Self {
        let pairs = groups.iter().enumerate().map(|(node, &group)| (group, Entry::new(node, 1.0)));
        let (mut edges, mut tally) = (Csr::empty(count), Tally::new(count));
        for (group, members) in Csr::from_pairs((count, self.len()), pairs).iter().enumerate() {
            for member in members {
                let row = self.edges.row(member.index());
                row.iter().for_each(|edge| tally.add(groups[edge.index()], edge.value));
            }
            let others = tally.drain().filter(|&(other, _)| other != group);
            edges.push_row(others.map(|(other, weight)| Entry::new(other, weight as f32)));
        }
        let mut strengths = self.totals(groups);
        strengths.truncate(count);
        Self { edges, strengths }
    }
}
