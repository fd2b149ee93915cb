//! Bindings of PAGA, contacts, patches and distances.

use crate::Started;
use crate::convert::{
    Places, array, indices, numbers, one_based, optional_indices, parts_and_groups, r_matrix,
};
use crate::job::Job;
use crate::plain::from_r;
use extendr_api::prelude::*;
use spaceflow_core::statistics::paga;
use spaceflow_core::structures::{self, Patch, Ring};

#[extendr]
fn start_edge_counts(
    points: Robj,
    labels: Robj,
    groups: usize,
    k: usize,
    seed: i32,
    threads: Option<usize>,
) -> Started {
    let (points, labels) = (array(&points, |value| value as f32)?, indices(&labels)?);
    Job::start(threads, Vec::new(), move |progress| {
        let edges = paga::edge_counts(points, &labels, groups, k, seed, progress)?;
        Ok(move || list!(edges = r_matrix(&edges)))
    })
}

/// `shape` is the numbers of parts and of groups. Each result runs through the second group fastest.
#[extendr]
fn start_contacts(
    places: List,
    parts: Robj,
    groups: Robj,
    shape: Vec<i32>,
    graph: Robj,
    threads: Option<usize>,
) -> Started {
    let (places, labels) = (Places::read(&places)?, parts_and_groups(&parts, &groups)?);
    let (shape, graph) = ((shape[0] as usize, shape[1] as usize), from_r(&graph)?);
    Job::start(threads, Vec::new(), move |progress| {
        let counts =
            structures::contact_counts(&places.layout(), &graph, &labels, shape, progress)?;
        Ok(move || {
            list!(
                observed = numbers(counts.iter().map(|count| count.observed)),
                expected = numbers(counts.iter().map(|count| count.expected)),
                variance = numbers(counts.iter().map(|count| count.variance))
            )
        })
    })
}

#[extendr]
fn start_patches(places: List, labels: Robj, min_cells: usize, threads: Option<usize>) -> Started {
    let (places, labels) = (Places::read(&places)?, optional_indices(&labels)?);
    Job::start(threads, Vec::new(), move |progress| {
        let patches = structures::patches(&places.layout(), &labels, min_cells, progress)?;
        Ok(move || {
            let of_patches = |part: fn(&Patch) -> f64| numbers(patches.iter().map(part));
            let rings = || patches.iter().flat_map(|patch| &patch.rings);
            let axis = |axis: usize| {
                numbers(rings().flat_map(|ring| &ring.corners).map(|corner| corner[axis]))
            };
            list!(
                cells = one_based(patches.iter().flat_map(|patch| patch.cells.iter().copied())),
                size = of_patches(|patch| patch.cells.len() as f64),
                area = of_patches(|patch| patch.rings.iter().map(Ring::area).sum()),
                perimeter = of_patches(|patch| patch.rings.iter().map(Ring::length).sum()),
                rings = of_patches(|patch| patch.rings.len() as f64),
                corners = numbers(rings().map(|ring| ring.corners.len() as f64)),
                x = axis(0),
                y = axis(1)
            )
        })
    })
}

/// A cell's side is 1 outside and 2 inside.
#[extendr]
fn start_distances(places: List, sides: Robj, threads: Option<usize>) -> Started {
    let places = Places::read(&places)?;
    let is_inside: Vec<_> =
        optional_indices(&sides)?.into_iter().map(|side| Some(side? == 1)).collect();
    Job::start(threads, Vec::new(), move |progress| {
        let distances = structures::signed_distances(&places.layout(), &is_inside, progress)?;
        Ok(move || list!(distances = distances))
    })
}

extendr_module! {
    mod structures;
    fn start_edge_counts;
    fn start_contacts;
    fn start_patches;
    fn start_distances;
}
