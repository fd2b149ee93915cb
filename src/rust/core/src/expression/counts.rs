//! Counts in memory, and sources that hand them over a few cells at a time.

use crate::Result;

/// A column-compressed genes x cells matrix of finite, non-negative values.
#[derive(Clone, Copy)]
pub struct Counts<'a> {
    pub genes: usize,
    pub offsets: &'a [i32],
    pub gene_indices: &'a [i32],
    pub values: &'a [f64],
    /// Whether the values are already normalised and logged.
    pub logged: bool,
}

impl Counts<'_> {
    pub(crate) fn cell(&self, cell: usize) -> impl Iterator<Item = (usize, f64)> {
        let range = self.offsets[cell] as usize..self.offsets[cell + 1] as usize;
        let genes = self.gene_indices[range.clone()].iter().map(|&gene| gene as usize);
        genes.zip(self.values[range].iter().copied()).filter(|&(_, value)| value > 0.0)
    }
}

/// Gets counts, and the column in them of each cell that was asked for.
pub type Visitor<'a> = &'a mut dyn FnMut(Counts, &[usize]) -> Result<()>;

/// Counts that may be too many to hold at once.
pub trait Source: Sync {
    fn visit(&self, cells: &[usize], visitor: Visitor) -> Result<()>;
}

impl Source for Counts<'_> {
    fn visit(&self, cells: &[usize], visitor: Visitor) -> Result<()> {
        visitor(*self, cells)
    }
}
