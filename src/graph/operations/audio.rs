//! The operations that turn audio into an encoder's input. The Fourier transform and the convolution
//! are both matrix products over overlapping rows. None has a backward pass.

use crate::graph::audio::{N_FFT, fourier_basis, mel_filters};
use crate::graph::{Activation, Graph, Parameter, Tensor, Tokens};
use crate::kernels::activation::Elementwise;
use crate::kernels::matmul::{self, Epilogue, plain, transposed};
use crate::kernels::pooling::{self, Pooling};
use crate::kernels::{Matrix, log_mel};

impl Graph<'_> {
    /// `[frames, mel_bins]`, of the batch's window of audio. `mel_bins` is a multiple of 4.
    pub fn log_mel_spectrogram(&mut self, source: &Tokens, mel_bins: usize) -> Tensor {
        assert!(self.backward.is_none(), "models that read audio are not trained");
        let audio = source.audio.as_ref().expect("the batch has room for audio");
        let frames = audio.frames();
        let recorder = &mut self.recorder;
        let basis = recorder.constant(N_FFT, bytemuck::cast_vec(fourier_basis()));
        let spectrum = recorder.scratch(frames.rows, basis.rows.capacity());
        // The spectrogram spans 80 dB, which is more than f16 operands can hold.
        let allows_f16 = std::mem::replace(&mut recorder.device.traits.half, false);
        matmul::record(
            recorder,
            plain(&frames),
            transposed(&basis),
            &spectrum,
            Epilogue::default(),
        );
        recorder.device.traits.half = allows_f16;

        let filters = recorder.constant(mel_bins, bytemuck::cast_vec(mel_filters(mel_bins)));
        let output = recorder.scratch(frames.rows, mel_bins);
        log_mel::record(recorder, &spectrum, &filters, &audio.live_frames_and_floor(), &output);
        Tensor(output)
    }

    /// `[1, mel_bins]`: the largest value of each mel bin over the window's live frames.
    pub fn spectrogram_peaks(&mut self, spectrogram: &Tensor, source: &Tokens) -> Tensor {
        let audio = source.audio.as_ref().expect("the batch has room for audio");
        let peaks = self.tensor(1.into(), spectrogram.width());
        pooling::record(
            &mut self.recorder,
            Pooling::Max,
            &spectrogram.0,
            &audio.live_span(),
            &peaks,
        );
        Tensor(peaks)
    }

    /// A convolution along the rows of `x`, zero-padded to give one row for each `stride` rows.
    /// `weight` is `[outputs, kernel size · inputs]`, with an odd kernel size. `x` has a fixed number
    /// of rows, and a width that is a multiple of 4.
    pub fn convolution(
        &mut self,
        x: &Tensor,
        weight: Parameter,
        bias: Parameter,
        stride: usize,
        activation: Activation,
    ) -> Tensor {
        let rows = x.0.rows.capacity();
        let columns = self.weights.columns(weight);
        let padding = columns / x.width() / 2;
        // This is not scratch memory, so the rows of padding stay zero from its allocation on.
        let padded = Matrix::declare(rows + 2 * padding, x.width());
        let copy = Elementwise::from(Activation::None);
        copy.forward(&mut self.recorder, &x.0, None, &padded.slice_rows(padding, rows));
        let patches =
            Matrix { stride: stride * x.width(), rows: (rows / stride).into(), columns, ..padded };
        self.linear(&Tensor(patches), weight, Some(bias), activation)
    }
}
