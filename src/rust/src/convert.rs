//! Counts and values for each cell, between R and the core.

use extendr_api::prelude::*;
use extendr_api::{Error, Result};
use ndarray::{Array2, ArrayViewMut2, Axis, ShapeBuilder};
use rayon::prelude::*;
use spaceflow_core::features::{CountMatrix, OwnedCounts, Scale};
use spaceflow_core::space::{Layout, Positions};
use spaceflow_core::with_threads;

/// Reads a `dgCMatrix` in place, and gives the R vectors that own its memory.
///
/// # Safety
/// The counts must not be used once those vectors are dropped.
pub unsafe fn borrow_counts(
    matrix: &Robj,
    scale: Scale,
) -> Result<(CountMatrix<'static>, Vec<Robj>)> {
    let slot =
        |name: &str| matrix.get_attrib(name).ok_or_else(|| Error::Other(format!("no slot {name}")));
    let (dim, p, i, x) = (slot("Dim")?, slot("p")?, slot("i")?, slot("x")?);
    // SAFETY: R does not move a vector, and copies one that is also held here before changing it.
    let counts = unsafe {
        CountMatrix {
            genes: <&[i32]>::try_from(&dim)?[0] as usize,
            offsets: &*std::ptr::from_ref(<&[i32]>::try_from(&p)?),
            gene_indices: &*std::ptr::from_ref(<&[i32]>::try_from(&i)?),
            values: &*std::ptr::from_ref(<&[f64]>::try_from(&x)?),
            scale,
        }
    };
    Ok((counts, vec![p, i, x]))
}

/// A copy of a `dgCMatrix`.
pub fn copy_counts(matrix: &Robj, scale: Scale) -> Result<OwnedCounts> {
    // SAFETY: the counts are copied before their owners are dropped.
    let (counts, _owners) = unsafe { borrow_counts(matrix, scale) }?;
    let CountMatrix { genes, offsets, gene_indices, values, .. } = counts;
    Ok(OwnedCounts {
        genes,
        offsets: offsets.into(),
        gene_indices: gene_indices.into(),
        values: values.into(),
        scale,
    })
}

/// `None` for `NULL`.
pub fn optional<T>(value: &Robj, convert: impl FnOnce(&Robj) -> Result<T>) -> Result<Option<T>> {
    (!value.is_null()).then(|| convert(value)).transpose()
}

unsafe extern "C" {
    /// R's own. extendr asks for a pointer to write through, for which R copies a matrix that has
    /// merely been given names.
    fn REAL_RO(vector: *mut std::ffi::c_void) -> *const f64;
}

/// Rows that stay in the cache while a matrix is turned.
const BAND: usize = 256;

/// A row-major copy of a double matrix.
pub fn array<T: Clone + Default>(matrix: &Robj, convert: impl Fn(f64) -> T) -> Result<Array2<T>> {
    if !matrix.is_real() || !matrix.is_matrix() {
        return Err(Error::ExpectedMatrix(matrix.clone()));
    }
    // SAFETY: these are doubles, and `matrix` keeps them alive until this returns.
    let values = unsafe { std::slice::from_raw_parts(REAL_RO(matrix.get().cast()), matrix.len()) };
    let (rows, mut array) = (matrix.nrows(), Array2::default((matrix.nrows(), matrix.ncols())));
    for (mut band, first) in array.axis_chunks_iter_mut(Axis(0), BAND).zip((0..).step_by(BAND)) {
        for (column, own) in band.columns_mut().into_iter().enumerate() {
            own.into_iter()
                .zip(&values[column * rows + first..])
                .for_each(|(own, &value)| *own = convert(value));
        }
    }
    Ok(array)
}

/// From a list of `coords`, `sample` and `batch`.
pub fn positions(cells: &Robj) -> Result<Positions> {
    Ok(Positions {
        coordinates: array(&cells.dollar("coords")?, |value| value)?,
        samples: indices(&cells.dollar("sample")?)?,
        batches: indices(&cells.dollar("batch")?)?,
    })
}

/// A list's `coords` and `samples`.
pub struct Places {
    coordinates: Array2<f64>,
    samples: Vec<usize>,
}

impl Places {
    pub fn read(cells: &List) -> Result<Self> {
        let coordinates = array(&cells.dollar("coords")?, |value| value)?;
        Ok(Self { coordinates, samples: indices(&cells.dollar("samples")?)? })
    }

    pub fn layout(&self) -> Layout {
        Layout::new(self.coordinates.view(), &self.samples)
    }
}

pub fn r_matrix<T: Copy + Into<f64> + Sync>(array: &Array2<T>) -> Robj {
    r_matrix_on(Some(1), array)
}

/// Most of the time goes into taking R's fresh memory, which `threads` can share.
pub fn r_matrix_on<T: Copy + Into<f64> + Sync>(threads: Option<usize>, array: &Array2<T>) -> Robj {
    let mut matrix = RMatrix::<f64>::new(array.nrows(), array.ncols());
    let mut values =
        ArrayViewMut2::from_shape(array.dim().f(), matrix.data_mut()).expect("one shape");
    let bands: Vec<_> = values
        .axis_chunks_iter_mut(Axis(0), BAND)
        .zip(array.axis_chunks_iter(Axis(0), BAND))
        .collect();
    let copy = || {
        bands.into_par_iter().for_each(|(mut to, from)| {
            for (mut to, from) in to.columns_mut().into_iter().zip(from.columns()) {
                to.zip_mut_with(&from, |value, &own| *value = own.into());
            }
        });
        Ok(())
    };
    with_threads(threads, copy).expect("the job has just had these threads");
    matrix.into()
}

/// R's positive integers, counted from zero.
pub fn indices(vector: &Robj) -> Result<Vec<usize>> {
    let index = |&value: &i32| {
        usize::try_from(i64::from(value) - 1).map_err(|error| Error::Other(error.to_string()))
    };
    <&[i32]>::try_from(vector)?.iter().map(index).collect()
}

/// The same, where 0 and `NA` stand for none.
pub fn optional_indices(vector: &Robj) -> Result<Vec<Option<usize>>> {
    let index = |&value: &i32| usize::try_from(i64::from(value) - 1).ok();
    Ok(<&[i32]>::try_from(vector)?.iter().map(index).collect())
}

/// For each cell that has both.
pub fn parts_and_groups(parts: &Robj, groups: &Robj) -> Result<Vec<Option<(usize, usize)>>> {
    let both = optional_indices(parts)?.into_iter().zip(optional_indices(groups)?);
    Ok(both.map(|(part, group)| part.zip(group)).collect())
}

pub fn one_based(indices: impl IntoIterator<Item = usize>) -> Vec<i32> {
    indices.into_iter().map(|index| index as i32 + 1).collect()
}

pub fn numbers(values: impl Iterator<Item = f64>) -> Vec<f64> {
    values.collect()
}
