//! A small run of every operation, to compare a device with the CPU.

use super::{Adam, Graph, Hardware, Inputs, PairCells, Shuffle, Tape, to_array, to_tensor};
use crate::math::random::{Purpose, stream};
use crate::math::sparse::{Csr, Entry};
use crate::{Progress, Result};
use candle_core::{Device, Tensor, Var};
use ndarray::{Array2, arr2};
use rand::Rng;

/// Enough for several blocks of every kernel, and a multiple of none of them.
const CELLS: usize = 601;
const GENES: usize = 223;

/// Values in -1 to 1.
pub(crate) fn uniform(shape: (usize, usize), seed: i32) -> Array2<f32> {
    let mut rng = stream(seed, Purpose::Simulation, 0);
    Array2::from_shape_simple_fn(shape, || rng.random_range(-1.0..1.0))
}

/// The constant inputs of the operations.
struct Scene {
    sparse: Inputs,
    dense: Inputs,
    graph: Graph,
    shuffle: Shuffle,
    pairs: PairCells,
}

impl Scene {
    fn new(device: &Device, progress: &Progress) -> Result<Self> {
        let values = uniform((CELLS, GENES), 1);
        // The first gene is in every cell, and the last gene and the last cell are empty.
        let sparse = Csr::from_rows(values.dim(), progress, |cell, entries| {
            let genes = (0..GENES - 1)
                .filter(|&gene| cell < CELLS - 1 && (gene == 0 || values[[cell, gene]] > 0.6));
            entries.extend(genes.map(|gene| Entry::new(gene, values[[cell, gene]])));
        })?;
        let edges = Csr::from_rows((CELLS, CELLS), progress, |cell, entries| {
            entries.extend((1..=cell % 4).map(|step| Entry::new((cell + 5 * step) % CELLS, 1.0)));
        })?;
        let permutation: Vec<u32> = (0..CELLS).map(|cell| (cell * 17 % CELLS) as u32).collect();
        let positions: Vec<[f32; 3]> =
            values.rows().into_iter().map(|row| [row[0], row[1], row[2]]).collect();
        let groups = [(0..210).step_by(3).collect(), vec![300], (400..CELLS).step_by(2).collect()];
        Ok(Self {
            sparse: Inputs::sparse(sparse, device, progress)?,
            dense: Inputs::dense(values, device)?,
            graph: Graph::new(&edges.symmetrised(progress, f32::max)?, 0.3, 0.7, device)?,
            shuffle: Shuffle::new(&permutation, device)?,
            pairs: PairCells::new(&groups, &positions),
        })
    }
}

type Run = for<'a> fn(&mut Tape<'a>, &'a Scene, &[Var]) -> Result<Option<Tensor>>;

struct Case {
    name: &'static str,
    inputs: Vec<Array2<f32>>,
    /// Gives a layer's output, or nothing for a loss.
    run: Run,
}

fn cases(width: usize) -> Vec<Case> {
    let case = |name, shapes: &[(usize, usize)], run: Run| Case {
        name,
        inputs: shapes.iter().zip(2..).map(|(&shape, seed)| uniform(shape, seed)).collect(),
        run,
    };
    let (plain, paired, row) = ((CELLS, width), (2 * CELLS, width), (1, width));
    vec![
        case("matmul", &[paired, (width, 9)], |tape, _, x| tape.matmul(&x[0], &x[1]).map(Some)),
        case("add", &[plain, plain], |tape, _, x| tape.add(&x[0], &x[1]).map(Some)),
        case("sparse input", &[(GENES, width)], |tape, scene, x| {
            tape.project(&scene.sparse, &x[0]).map(Some)
        }),
        case("dense input", &[(GENES, width)], |tape, scene, x| {
            tape.project(&scene.dense, &x[0]).map(Some)
        }),
        case("shuffle", &[plain], |tape, scene, x| tape.pair(&x[0], &scene.shuffle).map(Some)),
        case("graph", &[paired, row], |tape, scene, x| {
            tape.propagate(&scene.graph, &x[0], &x[1]).map(Some)
        }),
        case("prelu", &[paired, row], |tape, _, x| tape.prelu(&x[0], &x[1]).map(Some)),
        case("sample", &[(2 * CELLS, 2 * width)], |tape, _, x| {
            tape.sample(&x[0], 7, 40.0).map(Some)
        }),
        case("contrast", &[paired, (width, width)], |tape, _, x| {
            tape.contrast(&x[0], &x[1], 2.0, false).map(|()| None)
        }),
        case("cosine", &[paired, (width, width)], |tape, _, x| {
            tape.contrast(&x[0], &x[1], 2.0, true).map(|()| None)
        }),
        case("penalty", &[paired], |tape, scene, x| {
            tape.spatial_penalty(&x[0], &scene.pairs, 0.5).map(|()| None)
        }),
        Case {
            name: "penalty of coincident rows",
            // The first half of the rows differ in their last digits only.
            inputs: vec![{
                let mut rows = uniform(paired, 2);
                rows.slice_mut(ndarray::s![..CELLS, ..]).mapv_inplace(|draw| 0.1 + 3e-8 * draw);
                rows
            }],
            run: |tape, scene, x| tape.spatial_penalty(&x[0], &scene.pairs, 0.5).map(|()| None),
        },
        case("reconstruction", &[paired, (GENES, width + 1)], |tape, scene, x| {
            tape.reconstruction(&x[0], &x[1], &scene.sparse, 0.5).map(|()| None)
        }),
    ]
}

struct Outcome {
    /// The loss, then any output.
    values: Vec<Array2<f32>>,
    gradients: Vec<Array2<f32>>,
    /// The inputs after a step of Adam on unrelated gradients.
    stepped: Vec<Array2<f32>>,
}

/// The gradient that a layer's output is given.
fn upstream(shape: (usize, usize)) -> Array2<f32> {
    uniform(shape, 99)
}

fn evaluate(case: &Case, device: &Device) -> Result<Outcome> {
    let progress = Progress::default();
    let scene = Scene::new(device, &progress)?;
    let variable = |input: &Array2<f32>| Ok(Var::from_tensor(&to_tensor(input.clone(), device)?)?);
    let inputs: Vec<Var> = case.inputs.iter().map(variable).collect::<Result<_>>()?;
    let mut tape = Tape::new(&progress);
    let output = (case.run)(&mut tape, &scene, &inputs)?;
    if let Some(output) = &output {
        tape.gradients.add(output.id(), to_tensor(upstream(output.dims2()?), device)?)?;
    }
    let (loss, mut found) = tape.backward()?;
    let mut values = vec![arr2(&[[loss as f32]])];
    values.extend(output.as_ref().map(to_array).transpose()?);
    let gradients = inputs
        .iter()
        .filter_map(|input| found.take(input.id()))
        .map(|gradient| to_array(&gradient));
    let gradients = gradients.collect::<Result<_>>()?;
    for input in &inputs {
        found.add(input.id(), to_tensor(upstream(input.dims2()?), device)?)?;
    }
    Adam::new(&inputs)?.step(found, 0.1)?;
    Ok(Outcome {
        values,
        gradients,
        stepped: inputs.iter().map(|input| to_array(input)).collect::<Result<_>>()?,
    })
}

/// The largest difference, as a share of the largest expected value; infinite if any is NaN.
pub(crate) fn relative_error<'a>(
    found: impl IntoIterator<Item = &'a f32>,
    expected: impl IntoIterator<Item = &'a f32>,
) -> f64 {
    let (found, expected): (Vec<_>, Vec<_>) =
        (found.into_iter().collect(), expected.into_iter().collect());
    let gaps = found.iter().zip(&expected).map(|(found, expected)| (*found - *expected).abs());
    if found.len() != expected.len() || gaps.clone().any(f32::is_nan) {
        return f64::INFINITY;
    }
    f64::from(
        gaps.fold(0.0, f32::max)
            / expected.iter().map(|value| value.abs()).fold(f32::MIN_POSITIVE, f32::max),
    )
}

/// Relative errors against the CPU.
pub struct Agreement {
    pub operation: String,
    pub value: f64,
    pub gradient: f64,
    pub optimiser: f64,
}

pub fn against_cpu(hardware: &Hardware) -> Result<Vec<Agreement>> {
    compare(|case| evaluate(case, &hardware.device))
}

fn compare(other: impl Fn(&Case) -> Result<Outcome>) -> Result<Vec<Agreement>> {
    let worst = |found: &[Array2<f32>], expected: &[Array2<f32>]| {
        found
            .iter()
            .zip(expected)
            .map(|(found, expected)| relative_error(found, expected))
            .fold(0.0, f64::max)
    };
    let mut agreements = Vec::new();
    for width in [5, 50, 128] {
        for case in cases(width) {
            let (found, expected) = (other(&case)?, evaluate(&case, &Device::Cpu)?);
            agreements.push(Agreement {
                operation: format!("{}, {width} wide", case.name),
                value: worst(&found.values, &expected.values),
                gradient: worst(&found.gradients, &expected.gradients),
                optimiser: worst(&found.stepped, &expected.stepped),
            });
        }
    }
    Ok(agreements)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embed::nn::gpu::emulator::emulated;

    #[test]
    fn cuda_kernels_agree_with_cpu_kernels() {
        for found in compare(|case| emulated(|| evaluate(case, &Device::Cpu))).unwrap() {
            let errors = [found.value, found.gradient, found.optimiser];
            assert!(errors.iter().all(|&error| error < 1e-4), "{}: {errors:?}", found.operation);
        }
    }

    #[test]
    fn every_gradient_matches_a_finite_difference() {
        let objective = |case: &Case| {
            let values = evaluate(case, &Device::Cpu).unwrap().values;
            let weighted =
                |output: &Array2<f32>| (output * upstream(output.dim())).mapv(f64::from).sum();
            f64::from(values[0][[0, 0]]) + values.get(1).map_or(0.0, weighted)
        };
        for mut case in cases(11) {
            let gradients = evaluate(&case, &Device::Cpu).unwrap().gradients;
            assert_eq!(gradients.len(), case.inputs.len(), "{}", case.name);
            for (index, gradient) in gradients.iter().enumerate() {
                // Uphill in every coordinate, by uneven amounts, so that the slope is far from zero.
                let step = gradient.mapv(|slope| 1e-3 * slope.signum())
                    * (uniform(gradient.dim(), 5) + 1.5);
                let expected = (gradient * &step).mapv(f64::from).sum();
                case.inputs[index] += &step;
                let above = objective(&case);
                case.inputs[index].scaled_add(-2.0, &step);
                let measured = (above - objective(&case)) / 2.0;
                case.inputs[index] += &step;
                assert!(
                    (measured / expected - 1.0).abs() < 0.01,
                    "{} {index}: {measured} {expected}",
                    case.name
                );
            }
        }
    }

    #[test]
    fn coinciding_rows_have_finite_losses_and_gradients() {
        for mut case in cases(11) {
            for value in [0.0, 0.5] {
                case.inputs.iter_mut().for_each(|input| input.fill(value));
                let on_gpu = emulated(|| evaluate(&case, &Device::Cpu)).unwrap();
                for found in [evaluate(&case, &Device::Cpu).unwrap(), on_gpu] {
                    let mut numbers = found.values.iter().chain(&found.gradients).flatten();
                    assert!(numbers.all(|number| number.is_finite()), "{}", case.name);
                }
            }
        }
    }
}
