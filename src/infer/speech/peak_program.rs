//! Finds the largest value of a window's spectrogram. Whisper raises all values to at least 80 dB
//! below the largest of the whole recording, so that must be known before the encoder runs.

use crate::error::Result;
use crate::gpu::Reader;
use crate::graph::{AudioWindow, Batch, Graph, Packed, Plan, Span};
use crate::infer::limits::finite;
use crate::kernels::{Executable, Matrix, Step};
use crate::pretrained::Network;

pub(super) struct PeakProgram {
    executable: Executable,
    batch: Batch,
    /// `[1, mel bins]`
    peaks: Matrix,
    reader: Reader,
}

impl PeakProgram {
    pub async fn new(network: &Network, frames: usize) -> Result<Self> {
        let Network { device, transformer, weights } = network;
        let mel_bins = transformer.config.mel_bins.expect("it was loaded to transcribe");
        let record = |_| {
            let batch = Batch::declare([1, 1], [1, 1]).with_audio(frames);
            let mut graph = Graph::inference(device, weights);
            let spectrogram = graph.log_mel_spectrogram(&batch.source, mel_bins);
            let peaks = graph.spectrogram_peaks(&spectrogram, &batch.source);
            let peaks = graph.keep(&peaks);
            ([graph.plan(&batch)], (batch, peaks))
        };
        let ([executable], (batch, peaks)) =
            Plan::fit(device, "the spectrogram", 1..=1, record).await?;
        let reader = Reader::new(device.gpu(), peaks.buffer.words())?;
        Ok(Self { executable, batch, peaks, reader })
    }

    pub async fn run(&mut self, network: &Network, window: &AudioWindow) -> Result<f32> {
        let packed = Packed::of_audio(window, Span::default());
        self.batch.run(&mut self.executable, &packed, Step::default()).await?;
        let peaks = self.peaks.read_with(&mut self.reader, network.device.gpu(), 1).await?;
        Ok(finite(peaks)?.into_iter().fold(f32::MIN, f32::max))
    }
}
