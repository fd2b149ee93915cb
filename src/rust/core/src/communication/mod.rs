//! Ligand-receptor signalling: between groups of cells, and cell by cell.

mod average;
mod maps;
mod reach;
mod scores;
mod spread;
mod trimean;

pub use maps::{Association, Maps};
pub use reach::{Label, Meeting, meetings};
pub use scores::{Design, Signal, TestSettings, signals};

use crate::space::Sample;

/// The default range, in spacings of the cells: 60 to 90 micrometres among single cells.
const USUAL_RANGE: f64 = 6.0;

/// A pair's genes, by their place in the selection. Ligand and receptor list their subunits.
#[derive(Clone, Debug, Default)]
pub struct Pair {
    pub ligand: Vec<usize>,
    pub receptor: Vec<usize>,
    pub agonists: Vec<usize>,
    pub antagonists: Vec<usize>,
    pub co_activators: Vec<usize>,
    pub co_inhibitors: Vec<usize>,
    pub needs_contact: bool,
}

/// How far a secreted ligand goes, in the unit of the coordinates. `None` needs no unit.
#[derive(Clone, Copy, Debug)]
pub struct Range(pub Option<f64>);

impl Range {
    /// The `spacing` of the sample's cells is in its steps too.
    fn in_steps(self, sample: &Sample, spacing: f64) -> f64 {
        self.0.map_or(USUAL_RANGE * spacing, |range| (range / sample.step).max(1.0))
    }
}

/// What is left of a secreted ligand at a `share` of its range: about half at a half, and then none.
fn secreted_weight(share: f64) -> f64 {
    (1.0 - share * share).max(0.0).powi(2)
}
