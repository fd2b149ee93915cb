//! Access to tensors in main memory, for the CPU kernels.

use crate::math::dense::matrix;
use crate::math::parallel::{block_rows, build_rows, runs};
use crate::{Error, Result};
use candle_core::{CpuStorage, Device, InplaceOp1, Layout, Storage, Tensor, WithDType};
use ndarray::{Array2, ArrayView2, ShapeBuilder};
use std::cell::RefCell;
use std::ops::Range;
use std::sync::RwLockReadGuard;

pub(crate) fn to_tensor(array: Array2<f32>, device: &Device) -> Result<Tensor> {
    let shape = array.dim();
    let values = match array.is_standard_layout() {
        true => array.into_raw_vec_and_offset().0,
        false => array.iter().copied().collect(),
    };
    Ok(Tensor::from_vec(values, shape, device)?)
}

pub(crate) fn to_array(tensor: &Tensor) -> Result<Array2<f32>> {
    Ok(matrix(tensor.dims2()?, tensor.flatten_all()?.to_vec1()?))
}

/// A read lock on a CPU tensor.
pub(super) struct Host<'a>(RwLockReadGuard<'a, Storage>, &'a Layout);

pub(super) fn host(tensor: &Tensor) -> Host<'_> {
    let (storage, layout) = tensor.storage_and_layout();
    Host(storage, layout)
}

impl Host<'_> {
    fn tail<T: WithDType>(&self) -> Result<&[T]> {
        match &*self.0 {
            Storage::Cpu(storage) => Ok(&storage.as_slice()?[self.1.start_offset()..]),
            _ => Err(Error::internal("a CPU kernel got a GPU tensor")),
        }
    }

    pub fn slice<T: WithDType>(&self) -> Result<&[T]> {
        match self.1.is_contiguous() {
            true => Ok(&self.tail()?[..self.1.shape().elem_count()]),
            false => Err(Error::internal("a kernel got a strided tensor")),
        }
    }

    pub fn view(&self) -> Result<ArrayView2<'_, f32>> {
        let (shape, strides) = (self.1.shape().dims2()?, self.1.stride());
        ArrayView2::from_shape(shape.strides((strides[0], strides[1])), self.tail()?)
            .map_err(Error::internal)
    }
}

/// Builds a CPU tensor in parallel, as [`build_rows`] does.
pub(super) fn build<R: Send>(
    shape: (usize, usize),
    fill: impl Fn(Range<usize>, &mut [f32]) -> R + Sync,
) -> Result<(Tensor, Vec<R>)> {
    let (values, results) = build_rows(shape, block_rows(shape.1), fill);
    Ok((Tensor::from_vec(values, shape, &Device::Cpu)?, results))
}

/// The given rows of a row-major matrix, one by one.
#[inline(always)]
pub(super) fn rows_of<T>(
    values: &[T],
    rows: Range<usize>,
    width: usize,
) -> std::slice::ChunksExact<'_, T> {
    values[rows.start * width..rows.end * width].chunks_exact(width)
}

/// Changes a contiguous CPU tensor in place.
pub(super) fn mutate(tensor: &Tensor, change: impl FnMut(&mut [f32]) -> Result<()>) -> Result<()> {
    struct Change<F>(RefCell<F>);

    impl<F: FnMut(&mut [f32]) -> Result<()>> InplaceOp1 for Change<F> {
        fn name(&self) -> &'static str {
            "mutate"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> candle_core::Result<()> {
            let (CpuStorage::F32(values), Some((start, end))) =
                (storage, layout.contiguous_offsets())
            else {
                candle_core::bail!("only a contiguous f32 tensor can be changed in place")
            };
            self.0.borrow_mut()(&mut values[start..end]).map_err(candle_core::Error::wrap)
        }
    }

    Ok(tensor.inplace_op1(&Change(RefCell::new(change)))?)
}

/// A dot product that the compiler can vectorise, with a fixed order of additions.
#[inline(always)]
pub(super) fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (a_lanes, b_lanes) = (runs::<8, _>(a), runs::<8, _>(b));
    let (a_rest, b_rest) = (&a[8 * a_lanes.len()..], &b[8 * b_lanes.len()..]);
    let mut sums = [0.0; 8];
    for (a, b) in a_lanes.iter().zip(b_lanes) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    let rest: f32 = a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum();
    // Opaque, or the sum below makes the compiler split the loop's register into narrow ones.
    std::hint::black_box(sums).iter().sum::<f32>() + rest
}
