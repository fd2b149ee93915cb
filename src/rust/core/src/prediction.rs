//! A reusable model: it gives new sections the domains, confidence and pSM of an earlier fit.

use crate::dense::{product, select, symmetric_eigen};
use crate::domains::borders::redraw;
use crate::expression::Normaliser;
use crate::kmeans::group_means;
use crate::landmarks::Nearest;
use crate::model::{Data, Embedded, Embedder, Input, embed_all};
use crate::order::{groups, inverse, label_count, pick};
use crate::pca::{self, Frame};
use crate::random::{Purpose, stream, subset};
use crate::space::GraphSettings;
use crate::{Error, Progress, Result, correction};
use candle_core::Device;
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use serde::{Deserialize, Serialize};

/// Cells of the fit that a model keeps. Each domain has at least `RARE`, if it has that many.
const EXAMPLES: usize = 4000;
const RARE: usize = 50;
/// Principal components of the embedding in which examples are compared.
const DIMS: usize = 20;
/// Cells of a new section from which its depth is measured.
const GAUGED_CELLS: usize = 2000;

/// How a fit turned counts and positions into its network's input.
#[derive(Deserialize, Serialize)]
pub struct Preparation {
    pub total: f64,
    pub deviations: Vec<f64>,
    pub cap: Option<f64>,
    /// Each gene's mean count once cells were scaled, or nothing if the fit did not keep it.
    pub mean_counts: Vec<f64>,
    pub graph: GraphSettings,
    /// Whether the borders of domains were redrawn from cell states.
    pub redraws: bool,
    pub seed: i32,
}

/// A domain, confidence and pSM for each of some cells.
#[derive(Deserialize, Serialize)]
pub struct Annotation {
    pub labels: Vec<usize>,
    pub confidence: Vec<f64>,
    pub psm: Vec<f64>,
}

/// Its layout is a stored format: see `model_format` in the R package.
#[derive(Deserialize, Serialize)]
pub struct Model {
    preparation: Preparation,
    embedder: Embedder,
    /// From the embedding to its principal components, and from those to what separates domains.
    frame: Frame,
    discriminants: Array2<f32>,
    examples: Array2<f32>,
    known: Annotation,
}

impl Model {
    pub fn new(
        preparation: Preparation,
        embedder: Embedder,
        embedding: ArrayView2<f32>,
        all: &Annotation,
    ) -> Result<Self> {
        let (mut rng, cells) = (stream(preparation.seed, Purpose::Landmarks, 1), all.labels.len());
        let draw = |domain: Vec<usize>| {
            let quota = (EXAMPLES * domain.len() / cells).max(RARE);
            pick(&domain, &subset(domain.len(), quota, &mut rng))
        };
        let kept: Vec<usize> = groups(&all.labels).into_iter().flat_map(draw).collect();
        let pca::Components { frame, scores } = pca::of_dense(select(embedding, &kept), DIMS)?;
        let known = Annotation {
            labels: pick(&all.labels, &kept),
            confidence: pick(&all.confidence, &kept),
            psm: pick(&all.psm, &kept),
        };
        let discriminants = discriminants(scores.view(), &known.labels)?;
        Ok(Self { preparation, embedder, frame, discriminants, examples: scores, known })
    }

    /// With a checksum at the end.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = postcard::to_allocvec(self).map_err(Error::internal)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let checked = bytes
            .split_last_chunk()
            .filter(|(body, sum)| crc32fast::hash(body).to_le_bytes() == **sum);
        checked.and_then(|(body, _)| postcard::from_bytes(body).ok()).ok_or_else(damaged)
    }

    /// `genes` has the row in the counts of each of the model's genes. With `correct`, each batch
    /// is first shifted onto the fitted tissue.
    pub fn predict(
        &self,
        data: &Data,
        genes: Vec<Option<usize>>,
        correct: bool,
        progress: &Progress,
    ) -> Result<(Embedded, Annotation)> {
        let (layout, seed) = (&data.layout, self.preparation.seed);
        if genes.len() != self.preparation.deviations.len() {
            return Err(damaged());
        }
        let adjacency = layout.graph(&self.preparation.graph, progress)?;
        let frame =
            self.embedder.frame("input").map(|frame| on_shared_genes(frame, &genes)).transpose()?;
        let normaliser = self.normaliser(data, genes, progress)?;
        let (mut input, has_counts) =
            Input::read(data.counts, layout, (&normaliser, frame.as_ref()), progress)?;
        let anchors = self.embedder.find("input.anchors").filter(|_| correct);
        if let (Input::Components(scores), Some(anchors)) = (&mut input, anchors) {
            let batches = pick(data.batches, &layout.order);
            correction::align(
                scores,
                (&adjacency, &batches),
                Some(anchors.clone()),
                seed,
                progress,
            )?;
        }
        let cells = embed_all(
            &self.embedder,
            (&input, &has_counts),
            (layout, &adjacency),
            (seed, &Device::Cpu),
            progress,
        )?;

        progress.begin("Labelling cells")?;
        let (points, known) = (self.frame.project(cells.embedding.view()), &self.known);
        let psm = Nearest::find(self.examples.clone(), points.view(), seed, progress)?
            .mean(|_, example| known.psm[example]);
        let separate = |points: ArrayView2<f32>| product(points, self.discriminants.view());
        let nearest = Nearest::find(
            separate(self.examples.view()),
            separate(points.view()).view(),
            seed,
            progress,
        )?;
        let mut labels = nearest.vote(&known.labels);
        if let (Some(states), true) = (&cells.states, self.preparation.redraws) {
            let order = &layout.order;
            let redrawn =
                redraw(&pick(&labels, order), &pick(states, order), &adjacency, progress)?.0;
            labels = pick(&redrawn, &inverse(order));
        }
        let confidence = nearest.confidence(&labels, (&known.labels, &known.confidence));
        Ok((cells, Annotation { labels, confidence, psm }))
    }

    /// Scales cells so that the shared genes have the counts that they had in the fit, whatever
    /// else the section measured.
    fn normaliser(
        &self,
        data: &Data,
        genes: Vec<Option<usize>>,
        progress: &Progress,
    ) -> Result<Normaliser> {
        let Preparation { total, deviations, cap, mean_counts, .. } = &self.preparation;
        let expected: f64 =
            genes.iter().zip(mean_counts).filter_map(|(gene, mean)| gene.and(Some(mean))).sum();
        let mut normaliser = Normaliser {
            genes,
            counted: Vec::new(),
            total: *total,
            deviations: deviations.clone(),
            cap: *cap,
        };
        let order = &data.layout.order;
        let gauged: Vec<usize> =
            order.iter().copied().step_by(order.len().div_ceil(GAUGED_CELLS)).collect();
        data.counts.visit(&gauged, &mut |counts, columns| {
            normaliser.counted = vec![true; counts.genes];
            let found: f64 = normaliser.mean_counts(counts, columns, progress)?.iter().sum();
            if expected > 0.0 && found > 0.0 {
                normaliser.total *= expected / found;
            }
            Ok(())
        })?;
        Ok(normaliser)
    }
}

fn damaged() -> Error {
    Error::input(
        "The model is damaged.",
        "Make it again with `GetModel()`, and store it with `saveRDS()`.",
    )
}

/// `matrix^power`, for a symmetric matrix with `ridge` added to its eigenvalues.
fn power(matrix: ArrayView2<f32>, ridge: f32, power: f32) -> Result<Array2<f32>> {
    let (values, vectors) = symmetric_eigen(matrix)?;
    let scales = Array1::from(values).mapv(|value| (value.max(0.0) + ridge).powf(power));
    Ok((&vectors * &scales).dot(&vectors.t()))
}

/// The least-squares scores from the genes that are there. Leaving the others at zero would
/// shrink every score.
fn on_shared_genes(mut frame: Frame, genes: &[Option<usize>]) -> Result<Frame> {
    const RIDGE: f32 = 0.05;
    if genes.contains(&None) {
        (0..genes.len())
            .filter(|&gene| genes[gene].is_none())
            .for_each(|gene| frame.axes.row_mut(gene).fill(0.0));
        let overlap = product(frame.axes.t(), frame.axes.view());
        frame.axes =
            product(frame.axes.view(), power(overlap.view(), RIDGE, -1.0)?.view()) * (1.0 + RIDGE);
    }
    Ok(frame)
}

/// Fisher's directions: those in which the domains' means differ most, against the spread within.
fn discriminants(points: ArrayView2<f32>, labels: &[usize]) -> Result<Array2<f32>> {
    let count = label_count(labels);
    let means = group_means(points, labels, count).select(Axis(0), labels);
    let residuals = &points - &means;
    let ridge = 0.01 * points.pow2().sum() / points.ncols() as f32 + 1e-12;
    let whitening = power(product(residuals.t(), residuals.view()).view(), ridge, -0.5)?;
    let apart = means.dot(&whitening);
    let (_, directions) = symmetric_eigen(product(apart.t(), apart.view()).view())?;
    // A few more than separate the means, for domains that were merged from unlike parts.
    Ok(whitening.dot(&directions.slice(s![.., ..points.ncols().min(count + 2)])))
}
