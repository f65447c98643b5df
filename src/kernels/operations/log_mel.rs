//! Turns the short-time Fourier transform of audio into Whisper's log-mel spectrogram.

use crate::kernels::launching::shader;
use crate::kernels::selection::only_naive;
use crate::kernels::{Benchmark, Case, Cost, Launch, Matrix, Operation, Recorder, Side, Variant};

pub(crate) const OPERATION: Operation = Operation {
    name: "log_mel",
    variants: &Variant::by_quad(&[shader!("log_mel/frames.wgsl")]),
    constants: &[],
    preferred: only_naive,
    cases: || [[9, 13, 6], [1, 1, 1], [17, 201, 80]].map(case).into(),
    case_for_launch: None,
    benchmark: Benchmark {
        dimensions: &[("FRAMES", 8_192), ("MELS", 512)],
        hardware_shapes: &["3000x80"],
        software_shapes: &["500x80"],
        ..Benchmark::of_rows(
            |shape| case([shape.sizes[0], TIMED_BINS, shape.sizes[1]]),
            |shape| {
                let [frames, mels, ..] = shape.sizes.map(|size| size as f64);
                let bins = TIMED_BINS as f64;
                let floats_moved = frames * (2.0 * bins + mels) + bins * mels;
                Cost { flops: 2.0 * frames * bins * mels, floats_moved }
            },
        )
    },
};

/// The frequency bins of Whisper's Fourier transform.
const TIMED_BINS: usize = 201;

/// `shaders/log_mel/frames.wgsl` describes the operands.
pub(crate) fn record(
    recorder: &mut Recorder,
    spectrum: &Matrix,
    filters: &Matrix,
    header: &Matrix,
    output: &Matrix,
) {
    let launch = Launch::new(recorder.choose_for(&OPERATION, output), 0)
        .reads("spectrum", spectrum)
        .reads("filters", filters)
        .reads("header", header)
        .writes("output", output)
        .set("frames", output.rows)
        .set("bins", filters.rows)
        .set("mels", output.columns)
        .flops(output.rows, filters.rows, 2 * output.columns);
    recorder.push(launch.thread_per_quad(output));
}

fn case([frames, bins, mels]: [usize; 3]) -> Case {
    let mut case = Case::new(format!("{frames}x{bins}x{mels}"));
    let rows = case.live_rows(Side::Source, frames);
    let spectrum = case.input(rows, 2 * bins);
    let filters = case.input_with(bins, mels, f32::abs);
    let live_frames = frames - frames / 4;
    // The level of the mean power, so that about half of the results lie below it.
    let floor = ((bins as f32 / 3.0).log10() + 4.0) / 4.0;
    let header = case.list(vec![live_frames as u32, floor.to_bits()]);
    let output = case.output(rows, mels);
    case.expect_each("output", &output, move |frame, mel| {
        let parts = spectrum.values[frame].iter().enumerate();
        let power: f64 =
            parts.map(|(index, part)| part * part * filters.values[index / 2][mel]).sum();
        let level = (power.max(1e-10).log10() + 4.0) / 4.0;
        if frame < live_frames { level.max(floor.into()) } else { 0.0 }
    });
    case.program(move |recorder| {
        record(recorder, &spectrum.matrix, &filters.matrix, &header, &output)
    });
    case
}
