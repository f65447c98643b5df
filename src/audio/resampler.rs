//! Changes the rate of one channel, block by block, without shifting it in time.

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler as _};

pub(super) struct Resampler {
    pub input_rate: usize,
    output_rate: usize,
    /// `None` if the rates are equal.
    filter: Option<Fft<f32>>,
    /// The samples that do not fill one of the filter's chunks yet.
    pending: Vec<f32>,
    /// The output samples of the filter's delay that have yet to be dropped.
    delay: usize,
    received: u64,
    returned: u64,
}

impl Resampler {
    /// Neither rate is zero.
    pub fn new(input_rate: usize, output_rate: usize) -> Self {
        let filter = (input_rate != output_rate).then(|| {
            // Chunks of 0.2 s give a steep filter at any rate.
            let chunk = input_rate.div_ceil(5);
            Fft::new(input_rate, output_rate, chunk, 1, FixedSync::Both)
                .expect("neither rate is zero")
        });
        let delay = filter.as_ref().map_or(0, |filter| filter.output_delay());
        Self {
            input_rate,
            output_rate,
            filter,
            pending: Vec::new(),
            delay,
            received: 0,
            returned: 0,
        }
    }

    /// Returns the output that `samples` complete.
    pub fn push(&mut self, samples: Vec<f32>) -> Vec<f32> {
        let Some(filter) = &mut self.filter else { return samples };
        self.received += samples.len() as u64;
        self.pending.extend(samples);
        let input_length = filter.input_frames_next();
        let output_length = filter.output_frames_next();
        let chunks = self.pending.len() / input_length;
        let mut output = vec![0.0; chunks * output_length];
        for (input, output) in
            self.pending.chunks(input_length).zip(output.chunks_mut(output_length))
        {
            let sizes = "the chunks have the filter's sizes";
            let input = InterleavedSlice::new(input, 1, input_length).expect(sizes);
            let mut output = InterleavedSlice::new_mut(output, 1, output_length).expect(sizes);
            filter.process_into_buffer(&input, &mut output, None).expect(sizes);
        }
        self.pending.drain(..chunks * input_length);
        self.delay -= output.drain(..self.delay.min(output.len())).len();
        self.returned += output.len() as u64;
        output
    }

    /// Returns the rest of the output.
    pub fn finish(mut self) -> Vec<f32> {
        let Some(filter) = &self.filter else { return Vec::new() };
        let total = (self.received * self.output_rate as u64).div_ceil(self.input_rate as u64);
        let remaining = total.saturating_sub(self.returned) as usize;
        // One chunk completes the pending samples, and the delay is shorter than another.
        let mut output = self.push(vec![0.0; 2 * filter.input_frames_next()]);
        output.truncate(remaining);
        output
    }
}
