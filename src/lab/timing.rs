//! Times work on the device.

use std::time::{Duration, Instant};

use serde::Serialize;

use crate::error::Result;
use crate::kernels::Device;

const SAMPLES: usize = 7;
/// Short work is repeated for this long in each sample, so that waiting for the device is lost in it.
const LEAST_SAMPLE: Duration = Duration::from_millis(50);

/// One variant's speed at one shape.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// What was timed.
    pub operation: String,
    /// The shader variant.
    pub variant: String,
    /// The sizes.
    pub shape: String,
    /// The median time.
    pub milliseconds: f64,
    /// Useful arithmetic, in 10⁹ operations a second.
    pub gflops: f64,
    /// The relative distance from the f64 reference, where there is one.
    pub error: Option<f64>,
    /// Whether training would use this variant on this device.
    pub chosen: bool,
}

/// The median seconds that the work queued by `run` takes, after a warm-up.
pub(super) fn median_seconds(device: &Device, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut time = |repeats: u32| {
        let started = Instant::now();
        (0..repeats).try_for_each(|_| run())?;
        device.gpu().finish().map(|()| started.elapsed() / repeats)
    };
    time(1)?;
    let repeats = LEAST_SAMPLE.div_duration_f64(time(1)?).clamp(1.0, 10_000.0) as u32;
    let mut samples = (0..SAMPLES).map(|_| time(repeats)).collect::<Result<Vec<_>>>()?;
    samples.sort_unstable();
    Ok(samples[SAMPLES / 2].as_secs_f64())
}
