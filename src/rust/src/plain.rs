//! Any serde value as plain R data, and back: settings come in this way, and a fit's stages go out.
//!
//! A struct is a named list, a `Vec` a list without names, and an ndarray an R array. Values for
//! each cell take the faster way of `convert`.

use extendr_api::prelude::*;
use extendr_api::{Error, Result};
use ndarray::{ArrayD, ShapeBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

fn failure(cause: impl ToString) -> Error {
    Error::Other(cause.to_string())
}

pub fn from_r<T: DeserializeOwned>(value: &Robj) -> Result<T> {
    serde_json::from_value(read(value)?).map_err(failure)
}

pub fn to_r(value: &impl Serialize) -> Robj {
    write(serde_json::to_value(value).expect("every map has names as keys"))
}

fn read(value: &Robj) -> Result<Value> {
    if value.is_null() {
        return Ok(Value::Null);
    }
    if let Some(list) = value.as_list() {
        return match value.names() {
            Some(_) => list.iter().map(|(name, part)| Ok((name, read(&part)?))).collect(),
            None => list.values().map(|part| read(&part)).collect(),
        };
    }
    if let (Some(dim), Some(values)) = (value.dim(), value.as_real_slice()) {
        let shape: Vec<usize> = dim.iter().map(|length| length.0 as usize).collect();
        let array = ArrayD::from_shape_vec(shape.f(), values.to_vec()).map_err(failure)?;
        return serde_json::to_value(array).map_err(failure);
    }
    // R writes whole numbers as doubles, and serde takes an integer for either kind of number.
    let number = |x: f64| if x == x as i64 as f64 { json!(x as i64) } else { json!(x) };
    let scalar = value.as_bool().map(Value::from).or(value.as_str().map(Value::from));
    let scalar = scalar.or(value.as_integer().map(Value::from)).or(value.as_real().map(number));
    scalar.ok_or_else(|| failure(format!("cannot read {:?} as one value", value.rtype())))
}

fn write(value: Value) -> Robj {
    match value {
        Value::Null => ().into(),
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.as_f64().into(),
        Value::String(text) => text.into(),
        Value::Array(parts) => List::from_values(parts.into_iter().map(write)).into(),
        Value::Object(parts) if parts.contains_key("dim") => {
            let array: ArrayD<Option<f64>> =
                serde_json::from_value(parts.into()).expect("only an ndarray has `dim`");
            let mut values: Robj = array.t().iter().map(|x| x.unwrap_or(f64::NAN)).collect_robj();
            let dim: Vec<i32> = array.shape().iter().map(|&length| length as i32).collect();
            values.set_attrib("dim", dim).expect("the values fill the shape");
            values
        }
        Value::Object(parts) => {
            let parts: Vec<_> = parts.into_iter().map(|(name, part)| (name, write(part))).collect();
            List::from_pairs(parts).into()
        }
    }
}
