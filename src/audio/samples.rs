//! One reading of a file, as blocks of samples at a fixed rate.

use super::decoder::{Block, Decoder};
use super::resampler::Resampler;
use crate::error::Result;

pub(crate) struct Samples {
    decoder: Decoder,
    rate: usize,
    /// For the rate of the latest block. Files that were joined may have several.
    resampler: Option<Resampler>,
    has_ended: bool,
}

impl Samples {
    pub(super) fn new(decoder: Decoder, rate: usize) -> Self {
        Self { decoder, rate, resampler: None, has_ended: false }
    }

    /// After the last block, refuses a file that has no samples or is cut short, and logs what was
    /// left out of any other.
    pub fn report(self, allows_truncated: bool) -> Result<()> {
        self.decoder.report(allows_truncated)
    }

    fn next_block(&mut self) -> Result<Vec<f32>> {
        let block = self.decoder.next_block()?;
        let next_rate = block.as_ref().map(|block| block.rate);
        let finished = self.resampler.take_if(|resampler| Some(resampler.input_rate) != next_rate);
        let mut output = finished.map_or(Vec::new(), Resampler::finish);
        match block {
            Some(Block { samples, rate }) => {
                let resampler =
                    self.resampler.get_or_insert_with(|| Resampler::new(rate, self.rate));
                output.extend(resampler.push(samples));
            }
            None => self.has_ended = true,
        }
        Ok(output)
    }
}

impl Iterator for Samples {
    type Item = Result<Vec<f32>>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.has_ended).then(|| self.next_block())
    }
}
