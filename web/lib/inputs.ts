/** Reads the files that users bring as input: text and audio. */

import { WgformerError } from "./errors.js";
import * as wasm from "./generated/wgformer.js";
import { call } from "./runtime.js";
import { bytesOf } from "./sources.js";

const SAMPLE_RATE = 16_000;
const MAX_INPUT_MEBIBYTES = 512;

export async function inputBytes(file: File): Promise<Uint8Array> {
  if (file.size > MAX_INPUT_MEBIBYTES << 20) {
    const problem = `it is over the limit of ${MAX_INPUT_MEBIBYTES} MiB; the command line takes larger files`;
    throw new WgformerError("invalid_input", `${file.name}: ${problem}`);
  }
  return bytesOf(file.name, file);
}

/** The lines of a text file in UTF-8 or UTF-16, with any line ends. It may be compressed with gzip. */
export async function readLines(file: File): Promise<string[]> {
  const bytes = await inputBytes(file);
  return (await call(() => wasm.read_text(file.name, bytes))).split("\n").slice(0, -1);
}

/**
 * Decodes any audio file that the browser plays into one channel at 16 kHz. Workers have no audio
 * decoder, so call this in the page and post the samples to the worker.
 */
export async function decodeAudio(file: File): Promise<Float32Array<ArrayBuffer>> {
  const context = new OfflineAudioContext(1, 1, SAMPLE_RATE);
  const bytes = await inputBytes(file);
  const audio = await context.decodeAudioData(bytes.buffer as ArrayBuffer).catch(() => {
    const problem =
      "this browser cannot decode it as audio; use WAV, FLAC, MP3, Ogg or M4A, of an hour or two at most";
    throw new WgformerError("invalid_input", `${file.name}: ${problem}`);
  });
  const mean = new Float32Array(audio.length);
  const share = 1 / audio.numberOfChannels;
  for (let channel = 0; channel < audio.numberOfChannels; channel++) {
    const samples = audio.getChannelData(channel);
    for (let index = 0; index < mean.length; index++) {
      mean[index] = (mean[index] ?? 0) + share * (samples[index] ?? 0);
    }
  }
  return mean;
}
