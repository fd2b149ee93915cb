//! A row-compressed sparse matrix, for expression values and for graphs.

use crate::math::parallel::blocks;
use crate::{Progress, Result};
use ndarray::Array2;
use rayon::prelude::*;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Entry {
    pub column: u32,
    pub value: f32,
}

impl Entry {
    pub fn new(column: usize, value: f32) -> Self {
        let column = column as u32;
        Self { column, value }
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.column as usize
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Csr {
    pub columns: usize,
    pub offsets: Vec<usize>,
    pub entries: Vec<Entry>,
}

impl Csr {
    pub fn empty(columns: usize) -> Self {
        Self { columns, offsets: vec![0], entries: Vec::new() }
    }

    pub fn push_row(&mut self, row: impl IntoIterator<Item = Entry>) {
        self.entries.extend(row);
        self.offsets.push(self.entries.len());
    }

    /// Builds the rows in parallel: `fill` gets a row's index and an empty list for its entries.
    pub fn from_rows(
        (rows, columns): (usize, usize),
        progress: &Progress,
        fill: impl Fn(usize, &mut Vec<Entry>) + Sync,
    ) -> Result<Self> {
        let build = |range: std::ops::Range<usize>| {
            progress.check()?;
            let (mut part, mut entries) = (Self::empty(columns), Vec::new());
            for row in range {
                fill(row, &mut entries);
                part.push_row(entries.drain(..));
            }
            part.entries.shrink_to_fit();
            Ok(part)
        };
        Ok(Self::stacked(columns, blocks(rows, 256).map(build).collect::<Result<_>>()?))
    }

    /// The same without a second copy, where `size` can tell each row's number of entries.
    pub fn from_sized_rows(
        (rows, columns): (usize, usize),
        progress: &Progress,
        size: impl Fn(usize) -> usize + Sync + Send,
        fill: impl Fn(usize, &mut [Entry]) + Sync,
    ) -> Result<Self> {
        let mut offsets = vec![0];
        offsets.par_extend((0..rows).into_par_iter().map(size));
        (0..rows).for_each(|row| offsets[row + 1] += offsets[row]);
        let mut entries: Vec<Entry> =
            rayon::iter::repeat_n(Entry::default(), offsets[rows]).collect();
        let mut rest = &mut entries[..];
        let mut next_row = |ends: &[usize]| {
            let row;
            (row, rest) = std::mem::take(&mut rest).split_at_mut(ends[1] - ends[0]);
            row
        };
        let slots: Vec<&mut [Entry]> = offsets.windows(2).map(&mut next_row).collect();
        slots
            .into_par_iter()
            .enumerate()
            .try_for_each(|(row, own)| progress.check().map(|()| fill(row, own)))?;
        Ok(Self { columns, offsets, entries })
    }

    /// Drops all but some `columns`, which ascend.
    pub fn keep_columns(&mut self, columns: &[usize]) {
        let mut slots = vec![u32::MAX; self.columns];
        columns.iter().zip(0..).for_each(|(&column, slot)| slots[column] = slot);
        let (mut kept, mut start) = (0, 0);
        for end in &mut self.offsets[1..] {
            // Without a branch, which would often be mispredicted.
            for index in start..*end {
                let Entry { column, value } = self.entries[index];
                self.entries[kept] = Entry { column: slots[column as usize], value };
                kept += usize::from(slots[column as usize] != u32::MAX);
            }
            start = std::mem::replace(end, kept);
        }
        self.entries.truncate(kept);
        self.columns = columns.len();
    }

    pub fn stacked(columns: usize, mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return Self { columns, ..parts.remove(0) };
        }
        let mut whole = Self::empty(columns);
        whole.entries.reserve_exact(parts.iter().map(|part| part.entries.len()).sum());
        for part in parts {
            let start = whole.entries.len();
            whole.offsets.extend(part.offsets[1..].iter().map(|end| start + end));
            whole.entries.extend_from_slice(&part.entries);
        }
        whole
    }

    /// Groups `(row, entry)` pairs by row, keeping their order within a row.
    pub fn from_pairs(
        (rows, columns): (usize, usize),
        pairs: impl Iterator<Item = (usize, Entry)> + Clone,
    ) -> Self {
        let mut offsets = vec![0; rows + 1];
        pairs.clone().for_each(|(row, _)| offsets[row + 1] += 1);
        (0..rows).for_each(|row| offsets[row + 1] += offsets[row]);
        let mut next = offsets.clone();
        let mut entries = vec![Entry::default(); offsets[rows]];
        pairs.for_each(|(row, entry)| {
            entries[next[row]] = entry;
            next[row] += 1;
        });
        Self { columns, offsets, entries }
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[Entry] {
        &self.entries[self.offsets[row]..self.offsets[row + 1]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Entry]> + Clone {
        (0..self.rows()).map(|row| self.row(row))
    }

    /// Each entry with its row.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, Entry)> + Clone {
        self.iter()
            .enumerate()
            .flat_map(|(row, entries)| entries.iter().map(move |&entry| (row, entry)))
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let mut chosen = Self::empty(self.columns);
        rows.iter().for_each(|&row| chosen.push_row(self.row(row).iter().copied()));
        chosen
    }

    pub fn row_sums(&self) -> Vec<f64> {
        let sum = |row: &[Entry]| row.iter().map(|entry| f64::from(entry.value)).sum();
        self.iter().map(sum).collect()
    }

    pub fn transposed(&self) -> Self {
        let pairs = self.pairs().map(|(row, entry)| (entry.index(), Entry::new(row, entry.value)));
        Self::from_pairs((self.columns, self.rows()), pairs)
    }

    /// The undirected graph of this directed one; `merge` joins the weights of a two-way edge.
    pub fn symmetrised(&self, progress: &Progress, merge: fn(f32, f32) -> f32) -> Result<Self> {
        let incoming = self.transposed();
        Self::from_rows((self.rows(), self.columns), progress, |row, entries| {
            entries.extend(self.row(row).iter().chain(incoming.row(row)));
            entries.sort_unstable_by_key(|entry| entry.column);
            entries.dedup_by(|later, kept| {
                let same = later.column == kept.column;
                if same {
                    kept.value = merge(kept.value, later.value);
                }
                same
            });
        })
    }

    /// The connected components along the edges that `joins` accepts, that of `first` first. Each
    /// is in breadth-first order, which keeps neighbours close in memory.
    pub fn components(
        &self,
        first: usize,
        joins: impl Fn(usize, Entry) -> bool,
    ) -> Vec<Vec<usize>> {
        let (mut seen, mut groups) = (vec![false; self.rows()], Vec::new());
        for start in std::iter::once(first).chain(0..self.rows()) {
            if std::mem::replace(&mut seen[start], true) {
                continue;
            }
            let (mut nodes, mut next) = (vec![start], 0);
            while let Some(&node) = nodes.get(next) {
                let others = self
                    .row(node)
                    .iter()
                    .filter(|&&edge| joins(node, edge))
                    .map(|edge| edge.index());
                nodes.extend(others.filter(|&other| !std::mem::replace(&mut seen[other], true)));
                next += 1;
            }
            groups.push(nodes);
        }
        groups
    }

    pub fn to_dense(&self) -> Array2<f32> {
        let mut dense = Array2::zeros((self.rows(), self.columns));
        for (row, entries) in self.iter().enumerate() {
            entries.iter().for_each(|entry| dense[[row, entry.index()]] = entry.value);
        }
        dense
    }
}
