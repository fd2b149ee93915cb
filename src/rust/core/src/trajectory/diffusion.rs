//! Diffusion pseudotime (Haghverdi et al. 2016) on a connected graph.

use crate::math::dense::{as_faer, symmetric_eigen};
use crate::math::parallel::{runs, runs_mut, vectorised};
use crate::math::random::{Purpose, stream};
use crate::math::sparse::Csr;
use crate::{Progress, Result};
use ndarray::{Array2, Axis};
use rand::Rng;
use rayon::prelude::*;

/// Diffusion components, the stationary one included.
const COMPONENTS: usize = 10;
/// Vectors iterated together. The spare ones speed convergence and cover repeated eigenvalues.
const BLOCK: usize = 16;
const DENSE_UP_TO: usize = 128;
const MAX_ROUNDS: usize = 60;
const MAX_DEGREE: f64 = 400.0;
/// The largest residual, as a share of the last component's distance from eigenvalue 1.
const TOLERANCE: f64 = 1e-3;

/// The diffusion distance from `root` to every node.
pub(super) fn distances(
    graph: &Csr,
    root: usize,
    seed: i32,
    progress: &Progress,
) -> Result<Vec<f64>> {
    let (values, vectors) = Transitions::new(graph).leading_eigenpairs(seed, progress)?;
    // scanpy drops the weight to 1 from eigenvalue 0.9994 on, which loses the main axis of a
    // large, smooth section. Only the stationary component needs that exception.
    let weight = |(rank, &value): (usize, &f64)| {
        if rank == 0 { 1.0 } else { value / (1.0 - value).max(1e-13) }
    };
    let weights: Vec<f64> = values.iter().take(COMPONENTS).enumerate().map(weight).collect();
    let distance = |node: usize| {
        let gap = |(rank, weight): (usize, &f64)| {
            weight * (vectors[[node, rank]] - vectors[[root, rank]])
        };
        weights.iter().enumerate().map(gap).map(|gap| gap * gap).sum::<f64>().sqrt()
    };
    Ok((0..graph.rows()).map(distance).collect())
}

/// The symmetric, density-normalised transition matrix. It is kept in double precision because
/// the weights depend on how far eigenvalues lie below 1.
struct Transitions<'a> {
    graph: &'a Csr,
    values: Vec<f64>,
}

impl<'a> Transitions<'a> {
    fn new(graph: &'a Csr) -> Self {
        let densities = graph.row_sums();
        let scale = |(row, density): (&[crate::math::sparse::Entry], &f64)| {
            let degree: f64 =
                row.iter().map(|edge| f64::from(edge.value) / densities[edge.index()]).sum();
            1.0 / (density * degree).sqrt()
        };
        let scales: Vec<f64> = graph.iter().zip(&densities).map(scale).collect();
        let values = graph.iter().zip(&scales).flat_map(|(row, own)| {
            row.iter().map(|edge| f64::from(edge.value) * (*own * scales[edge.index()]))
        });
        Self { graph, values: values.collect() }
    }

    #[inline(always)]
    fn row(&self, node: usize) -> impl Iterator<Item = (usize, f64)> {
        let values = &self.values[self.graph.offsets[node]..];
        self.graph.row(node).iter().zip(values).map(|(edge, &value)| (edge.index(), value))
    }

    /// `out <- scale * (T - shift) * block - out`, the step of Chebyshev's recurrence.
    fn step(&self, block: &Array2<f64>, shift: f64, scale: f64, out: &mut Array2<f64>) {
        let block = runs::<BLOCK, _>(block.as_slice().expect("row-major"));
        let out = runs_mut::<BLOCK, _>(out.as_slice_mut().expect("row-major"));
        out.par_chunks_mut(512).enumerate().for_each(|(chunk, rows)| {
            vectorised(
                #[inline(always)]
                || {
                    for (node, out) in (chunk * 512..).zip(rows) {
                        let mut sums = block[node].map(|own| -shift * own);
                        for (other, value) in self.row(node) {
                            sums.iter_mut()
                                .zip(&block[other])
                                .for_each(|(sum, term)| *sum += value * term);
                        }
                        out.iter_mut().zip(sums).for_each(|(out, sum)| *out = scale * sum - *out);
                    }
                },
            );
        });
    }

    /// Chebyshev-filtered subspace iteration.
    fn leading_eigenpairs(
        &self,
        seed: i32,
        progress: &Progress,
    ) -> Result<(Vec<f64>, Array2<f64>)> {
        let nodes = self.graph.rows();
        if nodes <= DENSE_UP_TO {
            let mut dense = Array2::zeros((nodes, nodes));
            for node in 0..nodes {
                self.row(node).for_each(|(other, value)| dense[[node, other]] = value);
            }
            return symmetric_eigen(dense.view());
        }
        let mut rng = stream(seed, Purpose::Trajectory, 1);
        let mut block =
            Array2::from_shape_simple_fn((nodes, BLOCK), || rng.random_range(-1.0..1.0));
        let (mut values, mut cut_off) = (Vec::new(), 0.9);
        for _ in 0..MAX_ROUNDS {
            let filtered = self.damp_below(cut_off, block, progress)?;
            let basis = as_faer(filtered.view()).qr().compute_thin_Q();
            let basis = Array2::from_shape_fn((nodes, BLOCK), |index| basis[index]);
            let mut image = Array2::zeros((nodes, BLOCK));
            self.step(&basis, 0.0, 1.0, &mut image);
            let rotation;
            (values, rotation) = symmetric_eigen(basis.t().dot(&image).view())?;
            block = basis.dot(&rotation);
            let residuals = (image.dot(&rotation) - &block * &ndarray::aview1(&values))
                .pow2()
                .sum_axis(Axis(0));
            let allowed = TOLERANCE * (1.0 - values[COMPONENTS - 1]).max(1e-10);
            if residuals.iter().take(COMPONENTS).all(|squared| squared.sqrt() <= allowed) {
                break;
            }
            cut_off = values[BLOCK - 1].clamp(-0.9, 1.0 - 1e-12);
        }
        Ok((values, block))
    }

    /// Applies the polynomial that is small on `[-1, cut_off]` and grows fastest above it.
    fn damp_below(
        &self,
        cut_off: f64,
        block: Array2<f64>,
        progress: &Progress,
    ) -> Result<Array2<f64>> {
        let (centre, half_width) = ((cut_off - 1.0) / 2.0, (cut_off + 1.0) / 2.0);
        // The top eigenvector may grow by e^8 against the cut-off before the basis is renewed.
        let degree = (8.0 / ((1.0 - centre) / half_width).acosh()).clamp(2.0, MAX_DEGREE) as usize;
        let (mut current, mut previous) = (Array2::zeros(block.dim()), block);
        self.step(&previous, centre, 1.0 / half_width, &mut current);
        for _ in 1..degree {
            progress.check()?;
            self.step(&current, centre, 2.0 / half_width, &mut previous);
            std::mem::swap(&mut current, &mut previous);
        }
        Ok(current)
    }
}
