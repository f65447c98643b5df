//! Two kernels that no model uses. They measure the peak bandwidth and arithmetic rate, for the
//! roofline.

use crate::gpu::MAX_DISPATCH_FLOPS;
use crate::kernels::launching::shader;
use crate::kernels::selection::only_naive;
use crate::kernels::{Benchmark, Case, Cost, Form, Launch, Operation, Shape, Variant};

const ROUNDS: usize = 32;
const UNROLLED: usize = 32;
const FACTOR: f32 = 0.5;

pub(crate) const BANDWIDTH: Operation = Operation {
    name: "peak_bandwidth",
    variants: &Variant::by_quad(&[shader!("peak/copy.wgsl")]),
    constants: &[],
    preferred: only_naive,
    cases: || vec![copy(&Shape::new(&[9, 35], Form::Plain))],
    case_for_launch: None,
    benchmark: Benchmark {
        // Larger than any card's cache.
        hardware_shapes: &["16384x2000"],
        software_shapes: &["4096x1024"],
        ..Benchmark::of_rows(copy, |shape| Cost::of_matrices(2, shape))
    },
};

pub(crate) const ARITHMETIC: Operation = Operation {
    name: "peak_arithmetic",
    variants: &Variant::by_quad(&[shader!("peak/multiply_add.wgsl")]),
    constants: &[],
    preferred: only_naive,
    cases: || vec![multiply_add(&Shape::new(&[9, 35], Form::Plain))],
    case_for_launch: None,
    benchmark: Benchmark {
        hardware_shapes: &["4096x1024"],
        software_shapes: &["256x1024"],
        ..Benchmark::of_rows(multiply_add, |shape| {
            let floats = Cost::of_matrices(1, shape).floats_moved;
            Cost { flops: floats * (4 * ROUNDS * UNROLLED) as f64, floats_moved: 2.0 * floats }
        })
    },
};

fn copy(shape: &Shape) -> Case {
    scaling(&BANDWIDTH, shape, 1.0)
}

/// Each of the two chains settles at `input / (1 − factor)`.
fn multiply_add(shape: &Shape) -> Case {
    scaling(&ARITHMETIC, shape, 2.0 / (1.0 - f64::from(FACTOR)))
}

fn scaling(operation: &'static Operation, shape: &Shape, gain: f64) -> Case {
    let ([rows, columns, ..], mut case) = (shape.sizes, Case::new(shape.to_string()));
    let (input, output) = (case.input(rows, columns), case.output(rows, columns));
    case.expect_each("output", &output, move |row, column| gain * input.values[row][column]);
    let flops_per_row = (operation.benchmark.cost)(shape).flops as u64 / rows as u64;
    let rows_at_once = (MAX_DISPATCH_FLOPS / flops_per_row.max(1)).min(rows as u64) as usize;
    case.program(move |recorder| {
        let choice = recorder.choose_for(operation, &output);
        for first in (0..rows).step_by(rows_at_once) {
            let output = output.slice_rows(first, rows_at_once);
            let mut launch = Launch::new(choice, 0);
            // The count of operations depends on these, so they are not a variant's to change.
            if flops_per_row > 0 {
                launch = launch.constant("ROUNDS", ROUNDS).constant("UNROLLED", UNROLLED);
            }
            let launch = launch
                .reads("input", &input.matrix.slice_rows(first, rows_at_once))
                .writes("output", &output)
                .set("rows", output.rows)
                .set("columns", columns)
                .set("factor", FACTOR)
                .flops(output.rows, 1.into(), flops_per_row as usize);
            recorder.push(launch.thread_per_quad(&output));
        }
    });
    case
}
