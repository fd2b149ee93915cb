//! Bindings of communication.

use crate::Started;
use crate::convert::{Places, indices, numbers, one_based, optional, parts_and_groups};
use crate::genes::start_on_selection;
use crate::job::Job;
use crate::plain::from_r;
use extendr_api::prelude::*;
use spaceflow_core::communication::{Design, Maps, Meeting, Pair, Range, meetings, signals};

#[extendr]
fn start_meetings(
    places: List,
    parts: Robj,
    groups: Robj,
    range: Option<f64>,
    threads: Option<usize>,
) -> Started {
    let (places, labels) = (Places::read(&places)?, parts_and_groups(&parts, &groups)?);
    Job::start(threads, Vec::new(), move |progress| {
        let found = meetings(&places.layout(), &labels, Range(range), progress)?;
        Ok(move || {
            let index = |part: fn(&Meeting) -> usize| one_based(found.iter().map(part));
            let count = |part: fn(&Meeting) -> f64| numbers(found.iter().map(part));
            list!(
                stratum = index(|meeting| meeting.source.0),
                source = index(|meeting| meeting.source.1),
                target = index(|meeting| meeting.target.1),
                sender = index(|meeting| meeting.site[0]),
                receiver = index(|meeting| meeting.site[1]),
                touching = count(|meeting| meeting.touching as f64),
                surface = count(|meeting| meeting.surface as f64),
                reached = count(|meeting| meeting.reached)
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
            needs_contact: false,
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
        let signals = signals(selection, &design, &pairs, settings, progress)?;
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

/// Each of the `columns` lists the pairs whose scores it sums. Without any, the `strongest` pairs
/// get one each.
#[extendr]
fn start_maps(selection: List, pairs: List, wanted: List, threads: Option<usize>) -> Started {
    let (places, mut pairs) = (Places::read(&selection)?, read_pairs(&pairs)?);
    indices(&wanted.dollar("contact_pairs")?)?
        .into_iter()
        .for_each(|pair| pairs[pair].needs_contact = true);
    let range = Range(optional(&wanted.dollar("range")?, |range| f64::try_from(range))?);
    let strongest = usize::try_from(wanted.dollar("strongest")?)?;
    let columns: Option<Vec<Vec<usize>>> = optional(&wanted.dollar("columns")?, |columns| {
        List::try_from(columns)?.values().map(|pairs| indices(&pairs)).collect()
    })?;
    start_on_selection(&selection, threads, move |selection, progress| {
        let layout = places.layout();
        let maps = Maps::new(selection, &layout, range, progress)?;
        let tests = maps.associations(&pairs, progress)?;
        let columns = columns.unwrap_or_else(|| {
            let mut ranked: Vec<usize> =
                (0..tests.len()).filter(|&pair| !tests[pair].statistic.is_nan()).collect();
            ranked.sort_by(|&a, &b| tests[b].statistic.total_cmp(&tests[a].statistic));
            ranked.into_iter().take(strongest).map(|pair| vec![pair]).collect()
        });
        let scores = maps.scores(&pairs, &columns, progress)?;
        Ok(move || {
            list!(
                correlation = numbers(tests.iter().map(|test| test.correlation)),
                statistic = numbers(tests.iter().map(|test| test.statistic)),
                first_pairs = one_based(columns.iter().map(|pairs| pairs[0])),
                scores = scores.iter().flatten().map(|&score| f64::from(score)).collect::<Vec<_>>()
            )
        })
    })
}

extendr_module! {
    mod communication;
    fn start_meetings;
    fn start_communication;
    fn start_maps;
}
