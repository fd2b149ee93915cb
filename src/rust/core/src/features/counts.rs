//! Counts in memory, and sources that hand them over a few cells at a time.

use crate::Result;
use std::ops::Range;

#[derive(Clone, Copy, Debug, serde::Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    /// Counts, or anything else that is proportional to the amount of a gene.
    Counts,
    /// Already log-normalised, as the input of some models of format 1 is.
    Logged,
    /// Fit as they are, such as z-scores or components. Only these may be negative.
    Scaled,
}

/// A column-compressed genes x cells matrix of finite values.
#[derive(Clone, Copy)]
pub struct CountMatrix<'a> {
    pub genes: usize,
    pub offsets: &'a [i32],
    pub gene_indices: &'a [i32],
    pub values: &'a [f64],
    pub scale: Scale,
}

/// The same, holding its own values.
pub struct OwnedCounts {
    pub genes: usize,
    pub offsets: Vec<i32>,
    pub gene_indices: Vec<i32>,
    pub values: Vec<f64>,
    pub scale: Scale,
}

impl OwnedCounts {
    pub fn empty(scale: Scale) -> Self {
        Self { genes: 0, offsets: vec![0], gene_indices: Vec::new(), values: Vec::new(), scale }
    }

    pub fn matrix(&self) -> CountMatrix<'_> {
        let Self { genes, offsets, gene_indices, values, scale } = self;
        CountMatrix { genes: *genes, offsets, gene_indices, values, scale: *scale }
    }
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

    /// Where a cell's entries are in the matrix.
    pub(crate) fn stored(&self, cell: usize) -> Range<usize> {
        let (offsets, column) = (self.matrix.offsets, self.columns[cell]);
        offsets[column] as usize..offsets[column + 1] as usize
    }

    /// A cell's genes with their values other than zero.
    pub(crate) fn cell(&self, cell: usize) -> impl Iterator<Item = (usize, f64)> {
        let CountMatrix { gene_indices, values, .. } = self.matrix;
        let genes = gene_indices[self.stored(cell)].iter().map(|&gene| gene as usize);
        genes.zip(values[self.stored(cell)].iter().copied()).filter(|&(_, value)| value != 0.0)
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
