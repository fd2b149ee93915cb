//! What the tests share. `tools/make_fixtures.py` writes the reference values.

use crate::dense::matrix;
use crate::expression::Counts;
use crate::ops::check::relative_error;
pub(crate) use crate::ops::check::uniform;
use ndarray::Array2;
use serde_json::Value;

pub(crate) struct Fixture(pub Value);

pub(crate) fn fixture(name: &str) -> Fixture {
    let path = format!("{}/fixtures/{name}.json", env!("CARGO_MANIFEST_DIR"));
    Fixture(serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap())
}

impl Fixture {
    pub fn get<T: serde::de::DeserializeOwned>(&self, key: &str) -> T {
        T::deserialize(&self.0[key]).unwrap_or_else(|error| panic!("{key}: {error}"))
    }

    pub fn precise(&self, key: &str) -> Array2<f64> {
        let rows: Vec<Vec<f64>> = self.get(key);
        matrix((rows.len(), rows[0].len()), rows.concat())
    }

    pub fn matrix(&self, key: &str) -> Array2<f32> {
        self.precise(key).mapv(|value| value as f32)
    }
}

#[track_caller]
pub(crate) fn assert_close<'a>(
    found: impl IntoIterator<Item = &'a f32>,
    expected: impl IntoIterator<Item = &'a f32>,
    tolerance: f64,
    what: &str,
) {
    let error = relative_error(found, expected);
    assert!(error < tolerance, "{what}: relative error {error:e}");
}

pub(crate) fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let centred = |values: &[f64]| {
        let values = ndarray::arr1(values);
        &values - values.mean().unwrap()
    };
    let (a, b) = (centred(a), centred(b));
    a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt()
}

/// Owns what [`Counts`] borrows.
pub(crate) struct Columns(usize, Vec<i32>, Vec<i32>, Vec<f64>);

impl Columns {
    /// `dense` is cells x genes.
    pub fn new(dense: &Array2<f64>) -> Self {
        let (mut offsets, mut genes, mut values) = (vec![0], Vec::new(), Vec::new());
        for cell in dense.rows() {
            for (gene, &value) in cell.iter().enumerate().filter(|(_, value)| **value > 0.0) {
                genes.push(gene as i32);
                values.push(value);
            }
            offsets.push(values.len() as i32);
        }
        Self(dense.ncols(), offsets, genes, values)
    }

    pub fn counts(&self) -> Counts<'_> {
        Counts {
            genes: self.0,
            offsets: &self.1,
            gene_indices: &self.2,
            values: &self.3,
            logged: false,
        }
    }
}

/// Settings from JSON, as the bindings read them from a list.
macro_rules! settings {
    ($($json:tt)+) => {
        serde_json::from_value(serde_json::json!({$($json)+})).unwrap()
    };
}
pub(crate) use settings;
