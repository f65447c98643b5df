//! Runs a test case with one variant, and compares the results with the reference.

use rand::RngExt;

use super::case::{Derivative, Expectation, POISON};
use crate::error::{Error, Result};
use crate::gpu::{Buffer, Reader};
use crate::kernels::checking::Array;
use crate::kernels::{Case, Choice, Device, Executable, Matrix, Operation, Recorder, Variant};

/// The largest relative error allowed for f32 arithmetic.
const TOLERANCE: f64 = 2e-5;
/// The same for operands in f16, each of which may be off by 2⁻¹⁰.
const HALF_TOLERANCE: f64 = 3e-3;
/// Results below this root mean square are compared by absolute error instead.
const MIN_SCALE: f64 = 1e-2;
/// Larger results are compared at this many places, since the reference is slow.
const MAX_COMPARED: usize = 20_000;

/// The largest relative error, or what is wrong.
type Comparison = std::result::Result<f64, String>;

pub(crate) struct CaseRun {
    /// The largest relative distance from the reference.
    pub error: f64,
    /// The memory of the operands and the scratch.
    pub device_bytes: u64,
    /// The compiled case, which can be timed.
    pub program: Executable,
}

impl Case {
    /// Gives `None` if the variant does not take this case's shape, or the adapter its f16 operands.
    ///
    /// # Errors
    /// [`Error::Device`] if a shader is refused or a result is wrong.
    pub async fn verify(
        &self,
        device: &Device,
        operation: &Operation,
        variant: &'static Variant,
    ) -> Result<Option<CaseRun>> {
        let Some(mut run) = self.run_unchecked(device, operation, variant).await? else {
            return Ok(None);
        };
        run.error = self.compare(device, &mut run.program).await?.map_err(Error::Device)?;
        Ok(Some(run))
    }

    /// Compares the results of `program`, which has just run this case. The outer error is the
    /// device's, and the inner one describes a wrong result.
    pub(super) async fn compare(
        &self,
        device: &Device,
        program: &mut Executable,
    ) -> Result<Comparison> {
        let is_half = self.stores_f16 || program.choices.iter().any(|each| each.variant.is_half());
        let tolerance = if is_half { HALF_TOLERANCE } else { TOLERANCE };
        let results = self.read_results(device).await?;
        let mut comparison = self.compare_results(&results, tolerance);
        if comparison.is_ok()
            && let Some(place) = self.first_broken_guard(device).await?
        {
            comparison = Err(format!("it wrote outside its results, {place}"));
        }
        for _ in 1..self.runs {
            self.write_operands(device).await?;
            program.run(&self.step, &[]).await?;
            if self.read_results(device).await? != results {
                comparison = comparison.and(Err("its results vary from run to run".into()));
            }
        }
        Ok(comparison.map_err(|problem| {
            let switches = Vec::from_iter(program.switches_on()).join(" and ");
            let with = if switches.is_empty() { "" } else { " with " };
            format!("in the test case {}{with}{switches}, {problem}", self.shape)
        }))
    }

    /// [`verify`](Self::verify) without the comparison, so its error is NaN.
    pub async fn run_unchecked(
        &self,
        device: &Device,
        operation: &Operation,
        variant: &'static Variant,
    ) -> Result<Option<CaseRun>> {
        let Some(recorder) = self.record(device, operation, variant) else { return Ok(None) };
        let gpu = device.gpu();
        let buffers = || self.contents.iter().map(|(buffer, _)| buffer).chain(&recorder.scratch);
        let device_bytes = buffers().map(Buffer::bytes).sum();
        for buffer in buffers().filter(|buffer| !buffer.is_allocated()) {
            gpu.allocate(std::slice::from_ref(buffer))?;
        }
        self.write_operands(device).await?;
        for buffer in &recorder.scratch {
            gpu.write(buffer, 0, &vec![POISON; buffer.words()]).await?;
        }
        let mut program = Executable::new(recorder, 0).await?;
        program.run(&self.step, &[]).await?;
        Ok(Some(CaseRun { error: f64::NAN, device_bytes, program }))
    }

    /// The launches that run this case with `variant`. Gives `None` where `verify` does.
    pub fn record(
        &self,
        device: &Device,
        operation: &Operation,
        variant: &'static Variant,
    ) -> Option<Recorder> {
        if self.stores_f16 && !device.adapter().has("f16") {
            return None;
        }
        let mut recorder = Recorder::new(&device.with_variant(operation, variant));
        (self.program)(&mut recorder);
        // A launch that this case's sizes leave out need not be compiled.
        recorder.launches.retain(|launch| launch.arguments(&self.step).is_live());
        let is_variant = |choice: &Choice| {
            choice.operation.name == operation.name && choice.variant.name == variant.name
        };
        recorder.choices.iter().any(is_variant).then_some(recorder)
    }

    async fn write_operands(&self, device: &Device) -> Result<()> {
        for (buffer, words) in &self.contents {
            device.gpu().write(buffer, 0, words).await?;
        }
        Ok(())
    }

    /// The live rows of each expected result.
    async fn read_results(&self, device: &Device) -> Result<Vec<Vec<f32>>> {
        let mut results = Vec::new();
        for Expectation { matrix, .. } in &self.expectations {
            results.push(matrix.read(device.gpu(), matrix.rows.live(&self.step)).await?);
        }
        Ok(results)
    }

    fn compare_results(&self, results: &[Vec<f32>], tolerance: f64) -> Comparison {
        let mut worst = 0.0f64;
        for (expectation, values) in self.expectations.iter().zip(results) {
            let Expectation { name, matrix, derivative, .. } = expectation;
            let values = values.iter().copied().map(f64::from).collect();
            let found =
                Array { rows: matrix.rows.live(&self.step), columns: matrix.columns, values };
            let (error, [row, column]) = self.distance_from_reference(&found, expectation);
            if error.is_nan() || error > tolerance {
                let value = found[row][column];
                let expected = (expectation.value_at)(row, column);
                let element = format!(
                    "{name}[{row}, {column}] is {:?} and should be {:?}",
                    value as f32, expected as f32
                );
                return Err(if value.is_nan() {
                    format!(
                        "{element}, within a relative error of {tolerance:.0e}; results, padding \
                         and unused rows start as NaN"
                    )
                } else {
                    format!(
                        "{name} is {error:.1e} away from the reference, and the tolerance is \
                         {tolerance:.0e}; at worst, {element}"
                    )
                });
            }
            worst = worst.max(error);
            let Some(derivative) = derivative else { continue };
            let error = self.distance_from_finite_differences(&found, derivative);
            if error.is_nan() || error > tolerance {
                return Err(format!(
                    "{name} is {error:.1e} away from finite differences, and the tolerance is \
                     {tolerance:.0e}"
                ));
            }
        }
        Ok(worst)
    }

    /// The relative distance, and the row and column of the compared element that is furthest off.
    fn distance_from_reference(
        &self,
        found: &Array,
        expectation: &Expectation,
    ) -> (f64, [usize; 2]) {
        let (cells, mut random) = (found.values.len(), self.random.clone());
        let place = |cell: usize| [cell / found.columns, cell % found.columns];
        if let Some(cell) = found.values.iter().position(|value| !value.is_finite()) {
            return (found.values[cell].abs(), place(cell));
        }
        let compared = cells.min(MAX_COMPARED);
        let (mut difference, mut size) = (0.0, 0.0);
        let (mut largest, mut worst) = (0.0, [0, 0]);
        for sample in 0..compared {
            let cell = if compared < cells { random.random_range(0..cells) } else { sample };
            let [row, column] = place(cell);
            let expected = (expectation.value_at)(row, column);
            let square = (found.values[cell] - expected).powi(2);
            if square > largest {
                (largest, worst) = (square, [row, column]);
            }
            difference += square;
            size += expected * expected;
        }
        ((difference / size.max(compared as f64 * MIN_SCALE.powi(2))).sqrt(), worst)
    }

    /// Compares the directional derivatives that a gradient predicts with finite differences.
    fn distance_from_finite_differences(&self, found: &Array, derivative: &Derivative) -> f64 {
        const STEP: f64 = 1e-6;
        let (Derivative { point, before, objective }, mut random) =
            (derivative, self.random.clone());
        let gradient = found.zip(before, |after, before| after - before);
        let scale =
            gradient.dot(&gradient).max(found.values.len() as f64 * MIN_SCALE.powi(2)).sqrt();
        let errors = (0..3).map(|_| {
            let direction =
                Array::from_fn(point.rows, point.columns, |_, _| random.random_range(-1.0..1.0));
            let moved = |by: f64| objective(&point.zip(&direction, |x, d| x + by * d));
            let slope = (moved(STEP) - moved(-STEP)) / (2.0 * STEP);
            (slope - gradient.dot(&direction)).abs() / scale
        });
        errors.sum::<f64>() / 3.0
    }

    /// Says where something other than the results and their padding has changed, if it has.
    async fn first_broken_guard(&self, device: &Device) -> Result<Option<String>> {
        let gpu = device.gpu();
        let mut reader = Reader::new(gpu, 1 << 16)?;
        for (buffer, before) in &self.contents {
            let before: &[u16] = bytemuck::cast_slice(before);
            let mut after: Vec<u16> = reader.read(gpu, buffer, 0, buffer.words()).await?;
            let results = self.expectations.iter();
            let mut results = results.filter(|each| each.matrix.buffer.id() == buffer.id());
            for Expectation { matrix: result, .. } in results.clone() {
                for row in 0..result.rows.live(&self.step) {
                    let start = result.offset + row * result.stride;
                    let end = Matrix::padded(start + result.columns);
                    let written = if result.is_f16() { start..end } else { 2 * start..2 * end };
                    after[written.clone()].copy_from_slice(&before[written]);
                }
            }
            if after == before {
                continue;
            }
            let changed = after.iter().zip(before).take_while(|(new, old)| new == old).count();
            let Some(Expectation { name, matrix, .. }) = results.next() else {
                return Ok(Some(format!("to word {} of another buffer", changed / 2)));
            };
            let element = if matrix.is_f16() { changed } else { changed / 2 };
            let rows = matrix.rows.live(&self.step);
            return Ok(Some(match element.checked_sub(matrix.offset) {
                Some(index) => format!(
                    "to {name}[{}, {}], and {name} is [{rows}, {}]",
                    index / matrix.stride,
                    index % matrix.stride,
                    matrix.columns
                ),
                None => format!("to element {element} of the buffer in which {name} starts later"),
            }));
        }
        Ok(None)
    }
}
