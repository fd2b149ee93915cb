//! The squared error of an affine decoder, without forming the cells x genes reconstruction.

use super::linear::{column_sums, combine, product};
use super::rows::gather;
use super::{Inputs, Tape};
use crate::Result;
use candle_core::Tensor;

impl Tape<'_> {
    /// With `Z = [H 1]` from the cells' own rows, adds `weight |Z decoder' - X|^2 / cells`.
    pub fn reconstruction(
        &mut self,
        paired: &Tensor,
        decoder: &Tensor,
        inputs: &Inputs,
        weight: f32,
    ) -> Result<()> {
        let z = gather(paired, &inputs.own_rows, decoder.dim(1)?)?;
        let scale = weight / z.dim(0)? as f32;

        let through = product(&z, &product(&decoder.t()?, decoder)?)?;
        let of_z = combine(2.0 * scale, &through, -2.0 * scale, &inputs.times(decoder)?)?;
        self.add_to_rows(paired, &inputs.own_rows, &of_z)?;

        let (fitted, observed) =
            (product(decoder, &product(&z.t()?, &z)?)?, inputs.transposed_times(&z)?);
        self.gradients
            .add(decoder.id(), combine(2.0 * scale, &fitted, -2.0 * scale, &observed)?)?;

        let terms = (combine(scale, &fitted, -2.0 * scale, &observed)? * decoder)?;
        let total = column_sums(&column_sums(&terms)?.reshape(((), 1))?)?;
        self.add_loss((total + f64::from(scale) * inputs.squared_norm)?)
    }
}
