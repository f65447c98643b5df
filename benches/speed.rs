//! The chosen variant of the main kernels, and a whole training step, on the default adapter.
//!
//! `cargo bench` keeps each result and reports the change on the next run. To rank all variants,
//! use `wgformer bench`.

use std::cell::LazyCell;

use criterion::{Criterion, SamplingMode, Throughput};
use wgformer::lab::{ModelOptions, ModelSource, Timer};
use wgformer::{AdapterKind, Device, Preset};

/// An operation, with its shape on a GPU and on a software adapter.
const KERNELS: &[[&str; 3]] = &[
    ["matmul", "4096x2048x512:nt", "1024x256x128:nt"],
    ["matmul", "4096x512x2048", "1024x128x256"],
    ["matmul", "2048x512x4096:tn", "256x128x1024:tn"],
    ["attention", "256x16x8x64", "64x16x4x32"],
    ["add_norm", "16384x512", "1024x128"],
    ["cross_entropy", "512x32000", "256x10000"],
    ["optimizer", "16777216", "2097152"],
];

const BATCH_TOKENS: usize = 1024;

fn main() -> wgformer::Result<()> {
    let device = Device::new()?;
    let is_software = device.adapter().kind == AdapterKind::Software;
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();

    for &[operation, on_gpu, in_software] in KERNELS {
        let shape = if is_software { in_software } else { on_gpu };
        measure(&mut criterion, [operation, shape], None, || {
            Timer::kernel(&device, operation, shape)
        });
    }
    for preset in [Preset::Nano, Preset::Tiny] {
        let mut options = ModelOptions::new(ModelSource::Preset(preset));
        options.batch_tokens = Some(BATCH_TOKENS);
        let (name, tokens) = (preset.to_string(), Throughput::Elements(BATCH_TOKENS as u64));
        measure(&mut criterion, ["training_step", &name], Some(tokens), || {
            Timer::training_step(&device, &options)
        });
    }
    criterion.final_summary();
    Ok(())
}

/// Builds the work only if the command line's filter lets it through.
fn measure(
    criterion: &mut Criterion,
    [group, name]: [&str; 2],
    throughput: Option<Throughput>,
    build: impl FnOnce() -> wgformer::Result<Timer>,
) {
    let mut group = criterion.benchmark_group(group);
    group.sampling_mode(SamplingMode::Flat);
    if let Some(throughput) = throughput {
        group.throughput(throughput);
    }
    let mut timer = LazyCell::new(|| build().expect("the work builds"));
    group.bench_function(name, |bencher| {
        let timer = &mut *timer;
        bencher.iter_custom(|runs| timer.time(runs).expect("the work runs"));
    });
}
