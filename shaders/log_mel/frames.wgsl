// Whisper's log-mel spectrogram, from the short-time Fourier transform of a window of audio:
//
//     output[frame, mel] = max((log10(Σ filters[bin, mel] · |spectrum[frame, bin]|²) + 4) / 4, floor)
//
// `spectrum` is [frames, 2 · bins], with the real and the imaginary part of each bin side by side, and
// `filters` is [bins, mels]. `header` holds the number of frames that lie within the recording, and
// the floor. Later frames are padding, and become zero.
//
// A thread owns one quad of mels in one frame. The threads of a frame read the same bin together, and
// neighbouring quads of the filters, which are small enough to stay in the cache.
#include "common/cells.wgsl"

struct Parameters {
    spectrum: View, filters: View, header: View, output: View,
    frames: u32, bins: u32, mels: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> spectrum: array<vec2f>;
@group(0) @binding(2) var<storage, read> filters: array<vec4f>;
@group(0) @binding(3) var<storage, read> header: array<u32>;
@group(0) @binding(4) var<storage, read_write> output: array<vec4f>;

const LOG10_OF_2 = 0.30102999566;
const LEAST_POWER = 1e-10;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let cell = quad_cell(group, thread, p.mels);
    if cell.row >= p.frames { return; }
    let live_frames = header[at(p.header, 0u, 0u)];
    let lowest = bitcast<f32>(header[at(p.header, 0u, 1u)]);

    var power = vec4f();
    for (var bin = 0u; bin < p.bins; bin++) {
        let amplitude = spectrum[at(p.spectrum, cell.row, 2u * bin) / 2u];
        power += dot(amplitude, amplitude) * filters[quad_at(p.filters, bin, cell.column)];
    }
    let level = (log2(max(power, vec4f(LEAST_POWER))) * LOG10_OF_2 + 4.0) / 4.0;
    output[quad_at(p.output, cell.row, cell.column)] = select(vec4f(), max(level, vec4f(lowest)), cell.row < live_frames);
}
