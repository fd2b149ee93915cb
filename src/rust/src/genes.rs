//! Bindings of the tests of genes: between groups, along a gradient, and in space.

use crate::Started;
use crate::convert::{array, borrow_counts, indices, numbers, optional};
use crate::fitting::start_on_dataset;
use crate::job::Job;
use crate::plain::from_r;
use extendr_api::prelude::*;
use spaceflow_core::Progress;
use spaceflow_core::features::{Counts, Scale};
use spaceflow_core::pipeline::gene_patterns;
use spaceflow_core::statistics::{ByGene, Design, Selection, ranks, scores};

/// Starts `work` on the `cells` and `genes` of a list's `counts`, which may come with `depths`.
pub fn start_on_selection<Finish: FnOnce() -> List + Send + 'static>(
    selection: &List,
    threads: Option<usize>,
    work: impl FnOnce(Selection, &Progress) -> spaceflow_core::Result<Finish> + Send + 'static,
) -> Started {
    let part = |name: &str| selection.dollar(name);
    // SAFETY: the job keeps `owners` for as long as its thread may read `matrix`.
    let (matrix, owners) = unsafe { borrow_counts(&part("counts")?, Scale::Counts) }?;
    let (cells, genes) = (indices(&part("cells")?)?, indices(&part("genes")?)?);
    let depths = optional(&part("depths")?, |depths| Vec::<f64>::try_from(depths))?;
    Job::start(threads, owners, move |progress| {
        let counts = Counts { matrix, columns: &cells };
        work(Selection { counts, genes: &genes, depths: depths.as_deref() }, progress)
    })
}

/// Starts `work` on a selection that also has each cell's `samples`, any `coords`, and for each
/// gene the samples where it is `unmeasured`.
fn start_tests<Finish: FnOnce() -> List + Send + 'static>(
    selection: &List,
    threads: Option<usize>,
    work: impl FnOnce(&ByGene, &Design, &Progress) -> spaceflow_core::Result<Finish> + Send + 'static,
) -> Started {
    let samples = indices(&selection.dollar("samples")?)?;
    let coordinates =
        optional(&selection.dollar("coords")?, |coords| array(coords, |value| value))?;
    let unmeasured = List::try_from(selection.dollar("unmeasured")?)?;
    let unmeasured =
        unmeasured.values().map(|samples| indices(&samples)).collect::<Result<_, _>>()?;
    start_on_selection(selection, threads, move |selection, progress| {
        let coordinates = coordinates.as_ref().map(|coordinates| coordinates.view());
        let design = Design::new(samples, coordinates, unmeasured);
        work(&ByGene::new(selection, progress)?, &design, progress)
    })
}

/// Genes x groups.
fn matrix<T>(genes: &[Vec<T>], part: impl Fn(&T) -> f64) -> RMatrix<f64> {
    let groups = genes.first().map_or(0, Vec::len);
    RMatrix::new_matrix(genes.len(), groups, |gene, group| part(&genes[gene][group]))
}

fn r_scores(scored: &[Vec<scores::GroupScore>]) -> List {
    list!(
        excess = matrix(scored, |gene| gene.score.excess),
        variance = matrix(scored, |gene| gene.score.variance),
        spatial_t = matrix(scored, |gene| gene.score.spatial_t),
        spatial_freedom = matrix(scored, |gene| gene.score.spatial_freedom),
        expected = matrix(scored, |gene| gene.expected),
        mean_inside = matrix(scored, |gene| gene.mean_inside),
        mean_outside = matrix(scored, |gene| gene.mean_outside),
        compared_in = matrix(scored, |gene| gene.compared_in.into()),
        higher_in = matrix(scored, |gene| gene.higher_in.into()),
        lower_in = matrix(scored, |gene| gene.lower_in.into())
    )
}

/// Gives lists of genes x groups matrices: the `ranks`, and the `scores` if they are wanted.
#[extendr]
fn start_group_tests(
    selection: List,
    labels: Robj,
    wants_scores: bool,
    threads: Option<usize>,
) -> Started {
    let labels = indices(&labels)?;
    start_tests(&selection, threads, move |values, design, progress| {
        let ranked = ranks::rank_sums(values, &labels, design, progress)?;
        let scored = wants_scores.then(|| scores::of_groups(values, &labels, design, progress));
        let scored = scored.transpose()?;
        Ok(move || {
            let ranks = list!(
                z = matrix(&ranked, |gene| gene.z),
                auc = matrix(&ranked, |gene| gene.auc),
                measured = matrix(&ranked, |gene| gene.measured),
                detected = matrix(&ranked, |gene| gene.detected),
                sum = matrix(&ranked, |gene| gene.sum)
            );
            list!(ranks = ranks, scores = Nullable::from(scored.as_deref().map(r_scores)))
        })
    })
}

#[extendr]
fn start_correlations(selection: List, covariate: Vec<f64>, threads: Option<usize>) -> Started {
    start_tests(&selection, threads, move |values, design, progress| {
        let genes = ranks::correlations(values, &covariate, design, progress)?;
        Ok(move || {
            list!(
                correlation = numbers(genes.iter().map(|gene| gene.rho)),
                detected = numbers(genes.iter().map(|gene| gene.detected))
            )
        })
    })
}

/// Gives each gene's `trend`, and its scores in the `stretches` that the covariate was cut into.
#[extendr]
fn start_trend_tests(
    selection: List,
    covariate: Vec<f64>,
    stretches: Robj,
    threads: Option<usize>,
) -> Started {
    let stretches = indices(&stretches)?;
    start_tests(&selection, threads, move |values, design, progress| {
        let genes = scores::of_trend(values, &covariate, design, progress)?;
        let stretches = scores::of_groups(values, &stretches, design, progress)?;
        Ok(move || {
            let column = |part: fn(&scores::TrendScore) -> f64| numbers(genes.iter().map(part));
            let trend = list!(
                chi_square = column(|gene| gene.chi_square),
                excess = column(|gene| gene.score.excess),
                variance = column(|gene| gene.score.variance),
                spatial_t = column(|gene| gene.score.spatial_t),
                spatial_freedom = column(|gene| gene.score.spatial_freedom),
                correlation = column(|gene| gene.correlation),
                detected = column(|gene| gene.detected)
            );
            list!(trend = trend, stretches = r_scores(&stretches))
        })
    })
}

/// `settings` are those of a fit.
#[extendr]
fn start_gene_patterns(dataset: List, settings: Robj, threads: Option<usize>) -> Started {
    let settings = from_r(&settings)?;
    start_on_dataset(&dataset, threads, move |counts, positions, progress| {
        let genes = gene_patterns(counts, positions, &settings, progress)?;
        Ok(move || {
            list!(
                statistic = numbers(genes.iter().map(|gene| gene.statistic)),
                evidence = numbers(genes.iter().map(|gene| gene.evidence)),
                detected = numbers(genes.iter().map(|gene| gene.detected))
            )
        })
    })
}

extendr_module! {
    mod genes;
    fn start_group_tests;
    fn start_correlations;
    fn start_trend_tests;
    fn start_gene_patterns;
}
