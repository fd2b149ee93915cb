//! Which groups of cells are within reach of each other, by contact or by a secreted ligand.

use super::{Range, secreted_weight};
use crate::math::order::pick;
use crate::math::sparse::Csr;
use crate::space::{GraphSettings, Layout, Point, Sample, Search, spacing};
use crate::{Progress, Result};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// The fewest connected cells of one group that are no strays.
const PATCH: usize = 10;
/// A group with a larger share of its cells in smaller patches is scattered by nature, as a cell
/// type is, and has no strays.
const SCATTERED: f64 = 0.25;
/// The receiving cells of a group that are measured in a sample, from all over it.
const PROBES: usize = 3000;

/// A cell's `(part, group)`. Groups meet only within a part, such as a condition.
pub type Label = (usize, usize);

/// How the cells of a `target` group lie to those of a `source` group, in one sample.
#[derive(Clone, Copy, Debug)]
pub struct Meeting {
    pub source: Label,
    pub target: Label,
    /// The target's cells that touch the source, and those that touch any other group.
    pub touching: usize,
    pub surface: usize,
    /// The target's cells, each weighted by how much of a secreted ligand reaches it.
    pub reached: f64,
    /// A source cell and a target cell, in the caller's numbering, from the middle of where they meet.
    pub site: [usize; 2],
}

struct Surroundings<'a> {
    layout: &'a Layout,
    graph: Csr,
    /// In the layout's order. A stray has none.
    labels: Vec<Option<Label>>,
}

/// Groups that are out of each other's reach have no meeting.
pub fn meetings(
    layout: &Layout,
    labels: &[Option<Label>],
    range: Range,
    progress: &Progress,
) -> Result<Vec<Meeting>> {
    let graph = layout.graph(&GraphSettings::TOUCHING, progress)?;
    let labels = without_strays(&graph, pick(labels, &layout.order));
    let around = Surroundings { layout, graph, labels };
    let found = layout.samples.par_iter().map(|sample| around.meetings_in(sample, range, progress));
    Ok(found.collect::<Result<Vec<_>>>()?.concat())
}

fn without_strays(graph: &Csr, mut labels: Vec<Option<Label>>) -> Vec<Option<Label>> {
    let patches = graph.components(0, |cell, edge| labels[edge.index()] == labels[cell]);
    let (mut sizes, mut loose) = (BTreeMap::new(), BTreeMap::new());
    for patch in &patches {
        *sizes.entry(labels[patch[0]]).or_insert(0) += patch.len();
        *loose.entry(labels[patch[0]]).or_insert(0) +=
            if patch.len() < PATCH { patch.len() } else { 0 };
    }
    for patch in patches.iter().filter(|patch| patch.len() < PATCH) {
        let label = labels[patch[0]];
        if loose[&label] as f64 <= SCATTERED * sizes[&label] as f64 {
            patch.iter().for_each(|&cell| labels[cell] = None);
        }
    }
    labels
}

/// The cells of one group that touch each group of its part.
struct Border {
    touching: BTreeMap<Label, Vec<usize>>,
    surface: usize,
}

impl Surroundings<'_> {
    fn meetings_in(
        &self,
        sample: &Sample,
        range: Range,
        progress: &Progress,
    ) -> Result<Vec<Meeting>> {
        let points = &self.layout.points;
        let range = range.in_steps(sample, spacing(points, &self.graph, sample));
        let mut members: BTreeMap<Label, Vec<usize>> = BTreeMap::new();
        for (label, cell) in
            sample.cells.clone().filter_map(|cell| Some((self.labels[cell]?, cell)))
        {
            members.entry(label).or_default().push(cell);
        }
        let borders: BTreeMap<Label, Border> =
            members.par_iter().map(|(&label, cells)| (label, self.border(label, cells))).collect();
        let from_source = members.par_iter().map(|(&source, senders)| {
            let sending: Vec<Point> = pick(points, senders);
            let search = Search::new(&sending);
            let mut found = Vec::new();
            for (&target, receivers) in members.range((source.0, 0)..(source.0 + 1, 0)) {
                progress.check()?;
                let weight =
                    |cell: usize| secreted_weight(search.nearest_to(points[cell]).1 / range);
                let stride = receivers.len().div_ceil(PROBES);
                let probes = receivers.iter().step_by(stride).map(|&cell| (cell, weight(cell)));
                let (reached, weights): (Vec<usize>, Vec<f64>) =
                    probes.filter(|probe| probe.1 > 0.0).unzip();
                let touching = borders[&target].touching.get(&source);
                let Some(middle) =
                    touching.unwrap_or(&reached).get(touching.unwrap_or(&reached).len() / 2)
                else {
                    continue;
                };
                let site = [senders[search.nearest_to(points[*middle]).0], *middle];
                found.push(Meeting {
                    source,
                    target,
                    touching: touching.map_or(0, Vec::len),
                    surface: borders[&target].surface,
                    reached: weights.iter().sum::<f64>() * receivers.len() as f64
                        / receivers.len().div_ceil(stride) as f64,
                    site: site.map(|cell| self.layout.order[cell]),
                });
            }
            Ok(found)
        });
        Ok(from_source.collect::<Result<Vec<_>>>()?.concat())
    }

    fn border(&self, label: Label, cells: &[usize]) -> Border {
        let (mut border, mut met) = (Border { touching: BTreeMap::new(), surface: 0 }, Vec::new());
        for &cell in cells {
            let neighbours =
                self.graph.row(cell).iter().filter_map(|edge| self.labels[edge.index()]);
            met.extend(neighbours.filter(|other| other.0 == label.0));
            met.sort_unstable();
            met.dedup();
            border.surface += usize::from(met.iter().any(|&other| other != label));
            met.drain(..).for_each(|other| border.touching.entry(other).or_default().push(cell));
        }
        border
    }
}
