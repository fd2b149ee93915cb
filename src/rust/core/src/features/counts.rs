//! Counts in memory, and sources that hand them over a few cells at a time.

use crate::Result;

/// A column-compressed genes x cells matrix of finite, non-negative values.
#[derive(Clone, Copy)]
pub struct CountMatrix<'a> {
    pub genes: usize,
    pub offsets: &'a [i32],
    pub gene_indices: &'a [i32],
    pub values: &'a [f64],
    /// Whether the values are already log-normalised.
    pub logged: bool,
}

/// Some columns of a matrix, as cells 0, 1, ...
#[derive(Clone, Copy)]
pub struct Counts<'a> {
    pub matrix: CountMatrix<'a>,
    pub columns: &'a [usize],
}

impl Counts<'_> {
    pub(crate) fn cells(&self) -> usize {
        self.columns.len()
    }

    /// A cell's genes with their values above zero.
    pub(crate) fn cell(&self, cell: usize) -> impl Iterator<Item = (usize, f64)> {
        let CountMatrix { offsets, gene_indices, values, .. } = self.matrix;
        let column = self.columns[cell];
        let range = offsets[column] as usize..offsets[column + 1] as usize;
        let genes = gene_indices[range.clone()].iter().map(|&gene| gene as usize);
        genes.zip(values[range].iter().copied()).filter(|&(_, value)| value > 0.0)
    }
}

/// Gets the counts of the cells that were asked for.
pub type Visitor<'a> = &'a mut dyn FnMut(Counts) -> Result<()>;

/// Counts that may be too many to hold at once.
pub trait Source: Sync {
    fn visit(&self, columns: &[usize], visitor: Visitor) -> Result<()>;
}

impl Source for CountMatrix<'_> {
    fn visit(&self, columns: &[usize], visitor: Visitor) -> Result<()> {
        visitor(Counts { matrix: *self, columns })
    }
}
