//! Seeded random streams.

use rand::SeedableRng;
pub(crate) use rand_xoshiro::Xoshiro256PlusPlus as Generator;

/// What a stream is for, so that no two steps draw the same numbers from one seed. A variant's
/// position is part of its key, so a new one goes at the end.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Weights,
    Epochs,
    Neighbours,
    Clustering,
    Trajectory,
    Simulation,
    Components,
    Permutations,
    Tiles,
    Masks,
    Anchors,
    States,
    Landmarks,
    Walks,
    Structure,
    Sketch,
    Outliers,
}

/// `index` tells apart the parallel tasks of one step.
pub(crate) fn stream(seed: i32, purpose: Purpose, index: usize) -> Generator {
    let key = (u64::from(seed as u32) << 32) | ((purpose as u64) << 28);
    Generator::seed_from_u64(key ^ index as u64)
}

/// At most `limit` of `0..len`, in ascending order.
pub(crate) fn subset(len: usize, limit: usize, rng: &mut Generator) -> Vec<usize> {
    if len <= limit {
        return (0..len).collect();
    }
    let mut chosen = rand::seq::index::sample(rng, len, limit).into_vec();
    chosen.sort_unstable();
    chosen
}
