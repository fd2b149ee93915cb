//! What the tests share. `tools/make_fixtures.py` writes the reference values.

use crate::embed::nn::check::relative_error;
pub(crate) use crate::embed::nn::check::uniform;
use crate::features::{CountMatrix, Scale};
pub(crate) use crate::math::dense::correlation;
use crate::math::dense::matrix;
use crate::space::{Positions, Tissue};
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

/// Owns what [`CountMatrix`] borrows.
pub(crate) struct Columns(usize, Vec<i32>, Vec<i32>, Vec<f64>);

impl Columns {
    /// `dense` is cells x genes.
    pub fn new(dense: &Array2<f64>) -> Self {
        let (mut offsets, mut genes, mut values) = (vec![0], Vec::new(), Vec::new());
        for cell in dense.rows() {
            for (gene, &value) in cell.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                genes.push(gene as i32);
                values.push(value);
            }
            offsets.push(values.len() as i32);
        }
        Self(dense.ncols(), offsets, genes, values)
    }

    pub fn matrix(&self) -> CountMatrix<'_> {
        CountMatrix {
            genes: self.0,
            offsets: &self.1,
            gene_indices: &self.2,
            values: &self.3,
            scale: Scale::Counts,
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

/// Square sections of `side` x `side` cells, each its own sample and batch.
pub(crate) fn grid_positions(side: usize, sections: usize) -> Positions {
    let cells = side * side * sections;
    let coordinate = |(cell, axis): (usize, usize)| [cell % side, cell / side % side][axis] as f64;
    let samples: Vec<usize> = (0..cells).map(|cell| cell / (side * side)).collect();
    let coordinates = Array2::from_shape_fn((cells, 2), coordinate);
    Positions { coordinates, batches: samples.clone(), samples }
}

/// Such sections with eight neighbours to a cell, listed in the layout's own order.
pub(crate) fn grids(side: usize, sections: usize) -> Tissue {
    let graph = settings!("graph": "radius", "k": 1, "radius": 1.5);
    let progress = crate::Progress::default();
    let mut tissue = Tissue::new(grid_positions(side, sections), &graph, &progress).unwrap();
    tissue.layout.order.sort_unstable();
    tissue
}

pub(crate) fn grid(side: usize) -> Tissue {
    grids(side, 1)
}

/// Each cell's band, of `count` equal upright ones.
pub(crate) fn bands(tissue: &Tissue, count: usize) -> Vec<usize> {
    let band = |position: [f32; 3]| (position[0] * count as f32).min(count as f32 - 1.0) as usize;
    tissue.layout.unit_positions().into_iter().map(band).collect()
}

/// The share of cells that are in the commonest true group of their label, or the other way
/// round if that is less.
pub(crate) fn agreement(labels: &[usize], truth: &[usize]) -> f64 {
    use crate::math::order::{group_sizes, groups, pick};
    let purity = |a: &[usize], b: &[usize]| -> usize {
        let commonest = |cells: Vec<usize>| group_sizes(&pick(b, &cells)).into_iter().max();
        groups(a).into_iter().filter_map(commonest).sum()
    };
    purity(labels, truth).min(purity(truth, labels)) as f64 / labels.len() as f64
}

#[test]
fn a_module_uses_only_those_listed_before_it() {
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let listing = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let modules: Vec<&str> =
        listing.lines().filter_map(|line| line.split_once("mod ")?.1.strip_suffix(';')).collect();
    let mut read = 0;
    for (rank, module) in modules.iter().enumerate() {
        let mut paths = vec![source.join(module), source.join(format!("{module}.rs"))];
        while let Some(path) = paths.pop() {
            paths.extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
            let Ok(text) = std::fs::read_to_string(&path) else { continue };
            read += 1;
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            let code: String = code.collect();
            for later in modules[rank + 1..].iter().filter(|&&later| later != "testing") {
                assert!(!code.contains(&format!("crate::{later}")), "{path:?} uses {later}");
            }
        }
    }
    assert!(read > 50);
}
