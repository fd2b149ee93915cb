//! Fits and predictions of sparse bins, which go through pools of them.

use super::{Cells, Embedded};
use crate::domains::{Annotation, Bins, Pooling, states};
use crate::features::{Pooled, Source, Values, pool_size};
use crate::math::order::{inverse, pick};
use crate::space::{GraphSettings, Pools, Positions, Tissue};
use crate::{Error, Progress, Result};

/// Bins that need pooling.
pub(super) struct SparseBins<'a> {
    pooled: Pooled<'a>,
    pub pools: Pools,
}

impl<'a> SparseBins<'a> {
    pub fn find(
        counts: &'a dyn Source,
        positions: &Positions,
        may_pool: bool,
        progress: &Progress,
    ) -> Result<Option<Self>> {
        let size =
            if may_pool { pool_size(counts, positions.samples.len(), progress)? } else { None };
        let Some(size) = size else { return Ok(None) };
        let pools = Pools::of_size(positions, size);
        Ok(Some(Self { pooled: Pooled::new(counts, pools.members(), progress)?, pools }))
    }

    /// The counts and positions that the stages work on: the pools' if there are any.
    pub fn units<'b>(
        bins: Option<&'b Self>,
        counts: &'b dyn Source,
        positions: &Positions,
    ) -> (&'b dyn Source, Positions) {
        match bins {
            Some(bins) => (&bins.pooled, bins.pools.positions(positions)),
            None => (counts, positions.clone()),
        }
    }

    /// Replaces the `embedded` pools by their bins, and any `annotation` of the pools by the bins'.
    /// Gives the tissue of the bins.
    pub fn unpool(
        self,
        positions: Positions,
        embedded: &mut Embedded,
        annotation: Option<&mut Annotation>,
        progress: &Progress,
    ) -> Result<Tissue> {
        let Embedded { cells: of_pools, stages, gene_rows, .. } = embedded;
        let counts = self.pooled.bins;
        drop(self.pooled);
        let tissue = Tissue::new(positions, &GraphSettings::OF_BINS, progress)?;
        let features = stages.features.apply(counts, gene_rows, &tissue.layout, false, progress)?;
        let (Values::Components(mut scores), Some(pool_states)) =
            (features.values, &of_pools.states)
        else {
            return Err(Error::internal("pools need components"));
        };
        stages
            .integration
            .iter()
            .for_each(|integration| integration.apply(&mut scores, &tissue.batches));
        let states = pick(
            &states::of(scores.view(), stages.seed, progress)?,
            &inverse(&tissue.layout.order),
        );
        drop(scores);

        let (bins, of_bin) =
            (Bins { pools: &self.pools, tissue: &tissue, progress }, &self.pools.of_bin);
        if let Some(known) = annotation {
            (known.labels, known.confidence) =
                bins.domains(&known.labels, &known.confidence, &states)?;
            known.psm = bins.shares(&known.psm)?;
        }
        *of_pools = Cells {
            embedding: bins.embedding(of_pools.embedding.view())?,
            grounded: pick(&of_pools.grounded, of_bin),
            likeness: of_pools.likeness.as_ref().map(|likeness| pick(likeness, of_bin)),
            states: Some(states),
            pooling: Some(Pooling { states: pick(pool_states, of_bin), pools: self.pools }),
        };
        Ok(tissue)
    }
}
