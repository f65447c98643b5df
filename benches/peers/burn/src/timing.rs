//! Wall-clock timing, once autotuning and compiling are over.

use std::time::Instant;

use serde_json::{Value, json};

const MOST_WARM_UPS: usize = 12;
const SAMPLES: usize = 5;
/// Quick work is repeated for about this long, so that the wait for the device counts for little.
const SAMPLE_SECONDS: f64 = 0.1;

pub struct Timing {
    /// The median.
    pub seconds: f64,
    spread: f64,
    warm_up_seconds: f64,
}

impl Timing {
    /// `run(n)` does the work n times, and returns only when the device has finished.
    pub fn of(mut run: impl FnMut(usize)) -> Self {
        let mut seconds_each = |repeats: usize| {
            let start = Instant::now();
            run(repeats);
            start.elapsed().as_secs_f64() / repeats as f64
        };
        // The first run tunes the model, and the second Adam with its moments. Fusion may find
        // more after that, so go on until a run is no longer faster than the one before it.
        let mut warm_ups = vec![seconds_each(1), seconds_each(1), seconds_each(1)];
        while let [.., before, last] = warm_ups[..]
            && last < 0.9 * before
            && warm_ups.len() < MOST_WARM_UPS
        {
            warm_ups.push(seconds_each(1));
        }
        let repeats = (SAMPLE_SECONDS / warm_ups[warm_ups.len() - 1]).ceil() as usize;
        let mut samples = [(); SAMPLES].map(|()| seconds_each(repeats));
        samples.sort_by(f64::total_cmp);
        let seconds = samples[SAMPLES / 2];
        let spread = (samples[SAMPLES - 1] - samples[0]) / seconds;
        Self { seconds, spread, warm_up_seconds: warm_ups.iter().sum() }
    }

    pub fn to_json(&self) -> Value {
        json!({
            "milliseconds": self.seconds * 1e3,
            "spread": self.spread,
            "warm_up_seconds": self.warm_up_seconds,
        })
    }
}
