//! Bindings of training, and of the domains and pSM.

use crate::Started;
use crate::convert::{
    array, borrow_counts, indices, numbers, one_based, optional, optional_indices, positions,
    r_matrix_on,
};
use crate::job::Job;
use crate::plain::{from_r, to_r};
use extendr_api::prelude::*;
use ndarray::Array2;
use spaceflow_core::Progress;
use spaceflow_core::analysis::{Analysis, Surroundings, analyse};
use spaceflow_core::domains::{Clustering, Node, Pooling};
use spaceflow_core::embed::nn::Hardware;
use spaceflow_core::features::Source;
use spaceflow_core::pipeline::{self, Cells, Fit, Focus};
use spaceflow_core::space::{Pools, Positions, Tissue};

/// Starts `work` on a list's `counts` and `positions`. Without counts, the job asks for them.
pub fn start_on_dataset<Finish: FnOnce() -> List + Send + 'static>(
    dataset: &List,
    threads: Option<usize>,
    work: impl FnOnce(&dyn Source, Positions, &Progress) -> spaceflow_core::Result<Finish>
    + Send
    + 'static,
) -> Started {
    let scale = from_r(&dataset.dollar("scale")?)?;
    // SAFETY: the job keeps `owners` for as long as its thread may read `counts`.
    let borrow = |counts: &Robj| unsafe { borrow_counts(counts, scale) };
    let (counts, owners) = optional(&dataset.dollar("counts")?, borrow)?.unzip();
    let positions = positions(&dataset.dollar("positions")?)?;
    Job::start_reading(threads, owners.unwrap_or_default(), move |requests, progress| {
        let counts = counts.as_ref().map_or(requests as &dyn Source, |counts| counts);
        work(counts, positions, progress)
    })
}

/// What a fit leaves for the analysis that follows it at once, which takes it. The embedding is that
/// of any pools, which both number in the order of their first bins.
struct Handover(Option<(Array2<f32>, Tissue)>);

pub fn r_cells(cells: &Cells, threads: Option<usize>) -> List {
    let r_states = |states: &[u32]| states.iter().map(|&state| state as i32).collect::<Vec<_>>();
    let pooling = cells.pooling.as_ref();
    list!(
        embedding = r_matrix_on(threads, &cells.embedding),
        grounded = &cells.grounded[..],
        states = Nullable::from(cells.states.as_deref().map(r_states)),
        pool =
            Nullable::from(pooling.map(|pooling| one_based(pooling.pools.of_bin.iter().copied()))),
        pool_states = Nullable::from(pooling.map(|pooling| r_states(&pooling.states)))
    )
}

/// What an analysis reads: the `embedding` itself, or the means of any pools.
fn of_units(embedding: Array2<f32>, pooling: Option<&Pooling>) -> Array2<f32> {
    pooling.map(|pooling| pooling.means(embedding.view())).unwrap_or(embedding)
}

fn states(codes: &Robj) -> extendr_api::Result<Vec<u32>> {
    Ok(<&[i32]>::try_from(codes)?.iter().map(|&state| state as u32).collect())
}

/// `focus` may have `genes`, the rows to use in place of the variable ones, and whether to learn
/// from each of the `cells`. Its `conditions` are those of the batches, with 0 for none. With
/// `hands_over`, the result has a `handover`.
#[extendr]
fn start_fit(
    dataset: List,
    focus: List,
    settings: Robj,
    device: Robj,
    threads: Option<usize>,
) -> Started {
    let (settings, device) = (from_r(&settings)?, from_r(&device)?);
    let genes = optional(&focus.dollar("genes")?, indices)?;
    let cells: Option<Vec<bool>> = optional(&focus.dollar("cells")?, |flags| {
        Ok(<&[Rbool]>::try_from(flags)?.iter().map(Rbool::is_true).collect())
    })?;
    let conditions = optional(&focus.dollar("conditions")?, optional_indices)?.unwrap_or_default();
    let hands_over = focus.dollar("hands_over")?.as_bool() == Some(true);
    start_on_dataset(&dataset, threads, move |counts, positions, progress| {
        let hardware = Hardware::open(device)?;
        let focus =
            Focus { genes: genes.as_deref(), cells: cells.as_deref(), conditions: &conditions };
        let Fit { embedded, history, learning_cells, structure, tissue } =
            pipeline::fit(counts, positions, focus, &settings, &hardware, progress)?;
        let (gpu, gpu_failure) = (hardware.gpu_name.clone(), hardware.gpu_failure.clone());
        Ok(move || {
            let genes = one_based(embedded.genes().into_iter().flatten());
            let (cells, Cells { embedding, pooling, .. }) =
                (r_cells(&embedded.cells, threads), embedded.cells);
            let handover = hands_over.then(|| {
                ExternalPtr::new(Handover(Some((of_units(embedding, pooling.as_ref()), tissue))))
            });
            // The bins' embedding goes back to the system before R makes its own values.
            mimalloc::collect(true);
            list!(
                genes = genes,
                cells = cells,
                handover = handover.map_or_else(|| ().into(), Robj::from),
                stages = to_r(&embedded.stages),
                neighbors = embedded.mean_neighbours,
                learning_cells = learning_cells as f64,
                structure = to_r(&structure),
                loss = history.losses,
                kept = one_based([history.kept]),
                seconds = history.seconds,
                gpu_failure = gpu_failure,
                gpu = gpu
            )
        })
    })
}

/// `embedding` is a matrix, or a fit's `handover`. `surroundings` is `NULL`, or has `positions`, `graph`, any `states` and any `pooling`.
#[extendr]
fn start_analysis(
    embedding: Robj,
    surroundings: Robj,
    roots: Robj,
    settings: Robj,
    threads: Option<usize>,
) -> Started {
    let handover = ExternalPtr::<Handover>::try_from(&embedding).ok();
    let (embedding, tissue) = match handover.and_then(|mut handover| handover.0.take()) {
        Some((embedding, tissue)) => (embedding, Some(tissue)),
        None => (array(&embedding, |value| value as f32)?, None),
    };
    let is_handed_over = tissue.is_some();
    let (roots, settings) = (indices(&roots)?, from_r(&settings)?);
    let surroundings = optional(&surroundings, |given| {
        Ok(Surroundings {
            positions: positions(&given.dollar("positions")?)?,
            graph: from_r(&given.dollar("graph")?)?,
            tissue,
            states: optional(&given.dollar("states")?, states)?,
            pooling: optional(&given.dollar("pooling")?, |pooling| {
                let pools = Pools { of_bin: indices(&pooling.dollar("pool")?)? };
                Ok(Pooling { pools, states: states(&pooling.dollar("states")?)? })
            })?,
        })
    })?;
    Job::start(threads, Vec::new(), move |progress| {
        let pooling = surroundings.as_ref().and_then(|given| given.pooling.as_ref());
        let embedding = of_units(embedding, pooling.filter(|_| !is_handed_over));
        let Analysis { clustering, trajectory } =
            analyse(embedding, surroundings, &roots, &settings, progress)?;
        Ok(move || {
            let psm = trajectory
                .map(|found| list!(values = found.pseudotime, root = one_based([found.root])));
            list!(domains = Nullable::from(clustering.map(r_clustering)), psm = Nullable::from(psm))
        })
    })
}

fn r_clustering(clustering: Clustering) -> List {
    // As `hclust()` numbers them: domains are negative, and branches positive.
    let number = |node: Node| match node {
        Node::Domain(domain) => -1 - domain as i32,
        Node::Branch(branch) => 1 + branch as i32,
    };
    let tree = &clustering.tree;
    let merge =
        RMatrix::new_matrix(tree.len(), 2, |branch, side| number(tree[branch].children[side]));
    list!(
        labels = one_based(clustering.labels),
        confidence = clustering.confidence,
        merge = merge,
        height = numbers(tree.iter().map(|branch| branch.height)),
        resolution = clustering.resolution,
        evidence = Nullable::from(clustering.evidence)
    )
}

extendr_module! {
    mod fitting;
    fn start_fit;
    fn start_analysis;
}
