//! Bindings of PAGA and communication.

use crate::Started;
use crate::convert::{array, indices, numbers, one_based, r_matrix};
use crate::genes::start_on_selection;
use crate::job::Job;
use crate::plain::from_r;
use extendr_api::prelude::*;
use spaceflow_core::communication::{self, Design, Pair};
use spaceflow_core::statistics::paga;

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

#[extendr]
fn start_contacts(coords: Robj, samples: Robj, labels: Robj, threads: Option<usize>) -> Started {
    let coordinates = array(&coords, |value| value)?;
    let (samples, labels) = (indices(&samples)?, indices(&labels)?);
    Job::start(threads, Vec::new(), move |progress| {
        let found = communication::contacts(coordinates.view(), &samples, &labels, progress)?;
        Ok(move || {
            list!(
                first = one_based(found.iter().map(|contact| contact.groups.0)),
                second = one_based(found.iter().map(|contact| contact.groups.1)),
                cells = numbers(found.iter().map(|contact| contact.cells as f64))
            )
        })
    })
}

/// From a list by role, each with a vector of genes for every pair.
fn read_pairs(roles: &List) -> extendr_api::Result<Vec<Pair>> {
    let role = |name: &str| List::try_from(roles.dollar(name)?);
    let (ligand, receptor) = (role("ligand")?, role("receptor")?);
    let (agonist, antagonist) = (role("agonist")?, role("antagonist")?);
    let (activator, inhibitor) = (role("co_A_receptor")?, role("co_I_receptor")?);
    let pair = |index| {
        let genes = |role: &List| indices(&role.elt(index)?);
        Ok(Pair {
            ligand: genes(&ligand)?,
            receptor: genes(&receptor)?,
            agonists: genes(&agonist)?,
            antagonists: genes(&antagonist)?,
            co_activators: genes(&activator)?,
            co_inhibitors: genes(&inhibitor)?,
        })
    };
    (0..ligand.len()).map(pair).collect()
}

#[extendr]
fn start_communication(
    selection: List,
    design: List,
    pairs: List,
    settings: Robj,
    threads: Option<usize>,
) -> Started {
    let part = |name: &str| indices(&design.dollar(name)?);
    let (labels, samples) = (part("labels")?, part("samples")?);
    let routes: Vec<_> = part("source")?.into_iter().zip(part("target")?).collect();
    let (pairs, settings) = (read_pairs(&pairs)?, from_r(&settings)?);
    start_on_selection(&selection, threads, move |selection, progress| {
        let design = Design { labels: &labels, samples: &samples, routes: &routes };
        let signals = communication::signals(selection, &design, &pairs, settings, progress)?;
        Ok(move || {
            list!(
                pair = one_based(signals.iter().map(|signal| signal.pair)),
                source = one_based(signals.iter().map(|signal| signal.source)),
                target = one_based(signals.iter().map(|signal| signal.target)),
                prob = numbers(signals.iter().map(|signal| signal.score)),
                pval = numbers(signals.iter().map(|signal| signal.p_value))
            )
        })
    })
}

extendr_module! {
    mod biology;
    fn start_edge_counts;
    fn start_contacts;
    fn start_communication;
}
