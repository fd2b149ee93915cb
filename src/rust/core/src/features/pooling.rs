//! How many bins to pool, and the counts of pools.

use super::{Counts, OwnedCounts, Scale, Source, Visitor};
use crate::math::order::median;
use crate::{Error, Progress, Result};
use rayon::prelude::*;

/// Bins from which the depth and the variety of genes are measured.
const GAUGED_BINS: usize = 4000;
/// More counts than this in a pool only blur its borders.
const MAX_POOL_DEPTH: f64 = 1000.0;
/// Bins that need smaller pools than this are served as well by smoothing.
const MIN_POOL_SIZE: f64 = 9.0;
/// A tissue keeps at least this many pools, as a small Visium section has spots.
const MIN_POOLS: usize = 1500;
/// With fewer genes in common use, a bin's few counts still say what it is.
const MIN_VARIETY: f64 = 40.0;
/// Bins that are read at once.
const BLOCK: usize = 65_536;
/// The pools' counts are kept if they have at most this many values for each bin. They then take
/// less memory than the bins' embedding will.
const KEPT_VALUES: usize = 24;

/// The bins that a pool needs to hold about one count for each gene in common use. Absent if the
/// bins can stand alone.
pub(crate) fn pool_size(
    source: &dyn Source,
    bins: usize,
    progress: &Progress,
) -> Result<Option<usize>> {
    let largest = bins / MIN_POOLS;
    if largest < 3 {
        return Ok(None);
    }
    let gauged: Vec<usize> = (0..bins).step_by(bins.div_ceil(GAUGED_BINS)).collect();
    let mut needed = 0.0;
    source.visit(&gauged, &mut |counts| {
        if counts.matrix.scale != Scale::Counts {
            return Ok(());
        }
        // The genes that a bin shows do not depend on the unit of the values.
        let seen = (0..counts.cells()).map(|bin| counts.cell(bin).count() as f64);
        let depth = median(seen.filter(|&seen| seen > 0.0)).unwrap_or(f64::INFINITY);
        let sums = counts.gene_sums(progress, |_, _, value| [value])?;
        let total: f64 = sums.iter().map(|[sum]| sum).sum();
        let shares = sums.iter().map(|[sum]| sum / total).filter(|&share| share > 0.0);
        // The exponential of the entropy: as many equally common genes would be as varied.
        let variety = (-shares.map(|share| share * share.ln()).sum::<f64>()).exp();
        needed = if variety < MIN_VARIETY { 0.0 } else { variety.min(MAX_POOL_DEPTH) / depth };
        Ok(())
    })?;
    Ok((needed >= MIN_POOL_SIZE).then(|| (needed.round() as usize).min(largest)))
}

/// A source whose cells are sums of the bins of another.
pub(crate) struct Pooled<'a> {
    pub bins: &'a dyn Source,
    /// The bins of each pool.
    members: Vec<Vec<usize>>,
    /// Of all pools, where they are small. It spares reading the bins for every stage.
    kept: Option<OwnedCounts>,
}

impl OwnedCounts {
    /// Appends a pool for each list of `members`.
    fn add_pools(&mut self, bins: &dyn Source, members: &[&[usize]]) -> Result<()> {
        bins.visit(&members.concat(), &mut |counts| {
            self.genes = counts.matrix.genes;
            for pool in sum_runs(counts, members) {
                self.gene_indices.extend(pool.iter().map(|&(gene, _)| gene as i32));
                self.values.extend(pool.iter().map(|&(_, sum)| sum));
                self.offsets.push(i32::try_from(self.values.len()).map_err(Error::internal)?);
            }
            Ok(())
        })
    }
}

impl<'a> Pooled<'a> {
    pub fn new(
        bins: &'a dyn Source,
        members: Vec<Vec<usize>>,
        progress: &Progress,
    ) -> Result<Self> {
        let pooled = Self { bins, members, kept: None };
        let (mut sums, mut read) = (OwnedCounts::empty(Scale::Counts), 0);
        let blocks = pooled.blocks(&Vec::from_iter(0..pooled.members.len()));
        for (block, members) in blocks.iter().enumerate() {
            progress.report("Pooling bins", block, blocks.len())?;
            sums.add_pools(bins, members)?;
            read += members.iter().map(|bins| bins.len()).sum::<usize>();
            if sums.values.len() > (KEPT_VALUES * read).min(i32::MAX as usize / 2) {
                return Ok(pooled);
            }
        }
        Ok(Self { kept: Some(sums), ..pooled })
    }

    /// The members of some `pools`, in the blocks that are read at once.
    fn blocks(&self, pools: &[usize]) -> Vec<Vec<&[usize]>> {
        let members = |pools: &[usize]| pools.iter().map(|&pool| &self.members[pool][..]).collect();
        pools.chunks((BLOCK / self.members[0].len()).max(1)).map(members).collect()
    }
}

impl Source for Pooled<'_> {
    fn visit(&self, pools: &[usize], visitor: Visitor) -> Result<()> {
        if let Some(kept) = &self.kept {
            return kept.matrix().visit(pools, visitor);
        }
        let mut sums = OwnedCounts::empty(Scale::Counts);
        self.blocks(pools).iter().try_for_each(|members| sums.add_pools(self.bins, members))?;
        sums.matrix().visit(&Vec::from_iter(0..pools.len()), visitor)
    }
}

/// The genes and sums of successive runs of cells, each as long as an entry of `runs`.
fn sum_runs(counts: Counts, runs: &[&[usize]]) -> Vec<Vec<(usize, f64)>> {
    let ends = runs.iter().scan(0, |end, run| {
        *end += run.len();
        Some(*end - run.len()..*end)
    });
    let scratch = || vec![0.0; counts.matrix.genes];
    let ranges: Vec<_> = ends.collect();
    let sums = ranges.into_par_iter().with_min_len(64).map_init(scratch, |sums, cells| {
        let mut genes = Vec::new();
        for (gene, value) in cells.flat_map(|cell| counts.cell(cell)) {
            genes.extend((sums[gene] == 0.0).then_some(gene));
            sums[gene] += value;
        }
        genes.sort_unstable();
        genes.into_iter().map(|gene| (gene, std::mem::take(&mut sums[gene]))).collect()
    });
    sums.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Columns, uniform};
    use ndarray::{Array2, Axis};

    #[test]
    fn a_pool_is_the_sum_of_its_bins_whether_it_is_kept_or_read_again() {
        for (genes, is_kept) in [(7, true), (300, false)] {
            let bins = uniform((9, genes), 1).mapv(|draw| f64::from(draw * 3.0).floor().max(0.0));
            let (columns, members) =
                (Columns::new(&bins), vec![vec![0, 4], vec![8, 1, 2], vec![3]]);
            let matrix = columns.matrix();
            let pooled = Pooled::new(&matrix, members.clone(), &Progress::default()).unwrap();
            assert_eq!(pooled.kept.is_some(), is_kept);
            let mut found = Array2::zeros((2, genes));
            let mut fill = |counts: Counts| {
                (0..2).for_each(|pool| {
                    counts.cell(pool).for_each(|(gene, sum)| found[[pool, gene]] = sum)
                });
                Ok(())
            };
            pooled.visit(&[1, 0], &mut fill).unwrap();
            for (found, pool) in found.rows().into_iter().zip([1, 0]) {
                assert_eq!(found, bins.select(Axis(0), &members[pool]).sum_axis(Axis(0)));
            }
        }
    }

    #[test]
    fn the_pools_grow_as_the_bins_thin_out() {
        let size = |share: f32| {
            let bins = uniform((30_000, 200), 1).mapv(|draw| f64::from(draw.abs() < share));
            pool_size(&Columns::new(&bins).matrix(), 30_000, &Progress::default()).unwrap()
        };
        assert_eq!([0.5, 0.1, 0.01].map(size), [None, Some(10), Some(20)]);
    }
}
