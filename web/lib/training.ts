/** Trains a translator from scratch, in the browser's memory. */

import { Device } from "./device.js";
import * as wasm from "./generated/wgformer.js";
import { inputBytes } from "./inputs.js";
import { type Pair, call, columnsOf } from "./runtime.js";

/** Pairs of a source and its target, or a TSV, CSV, JSON, JSON Lines, TMX, XLIFF or PO file of them. */
export type TrainingData = File | readonly Pair[];

type Tokenizer = "bpe" | "chars" | "words";
export type Preset = "nano" | "micro" | "tiny" | "small" | "base" | "big";

/** Each setting that is left out comes from the preset, and the preset from the corpus's size. */
export interface TrainOptions {
  /** By default, `Device.shared()`. */
  device?: Device;
  /** By default, a small part of the data is held out. */
  valid?: TrainingData;
  /** A file's source and target columns: numbers from 1, names in its header, keys or languages. */
  columns?: [string, string];
  onEvent?: (event: TrainEvent) => void;
  /** Ends the run after its current step. The call then resolves with the model so far. */
  stop?: AbortSignal;

  preset?: Preset;
  source_tokenizer?: Tokenizer;
  target_tokenizer?: Tokenizer;
  vocab_size?: number;
  encoder_layers?: number;
  decoder_layers?: number;
  width?: number;
  feed_forward?: number;
  heads?: number;
  norm?: "pre" | "post";
  max_steps?: number;
  /** The target tokens in each step. */
  batch_tokens?: number;
  max_sentence_tokens?: number;
  optimizer?: "adam" | "muon";
  learning_rate?: number;
  warmup?: number;
  weight_decay?: number;
  clip_norm?: number;
  dropout?: number;
  label_smoothing?: number;
  precision?: "f32" | "mixed";
  seed?: number;
  validate_every?: number;
  /** Stops after this many validations in a row without a lower loss. */
  patience?: number;
  /** Keeps the last model, and not the one that validated best. */
  keep_last?: boolean;
}

export interface ValidationScores {
  /** Cross-entropy per token. */
  loss: number;
  /** From 0 to 100. */
  bleu: number;
}

export interface ValidationSample {
  source: string;
  target: string;
  output: string;
}

export type TrainEvent =
  /** Slow work other than a step, with the fraction that is done where that is known. */
  | { event: "working"; description: string; done: number | null }
  /** The first pair, which shows whether the right columns were taken. */
  | { event: "corpus_read"; source: string; target: string }
  | {
      event: "started";
      preset: Preset;
      parameters: number;
      vocab_size: number;
      train_pairs: number;
      valid_pairs: number;
      max_steps: number;
      device_bytes: number;
    }
  /** Its measurements are refreshed every few steps. */
  | {
      event: "stepped";
      step: number;
      train_loss: number | null;
      target_tokens_per_second: number | null;
      time_left: { secs: number; nanos: number } | null;
    }
  | {
      event: "validated";
      step: number;
      averaged: boolean;
      scores: ValidationScores;
      samples: ValidationSample[];
    };

export interface TrainSummary {
  ending: "finished" | "stopped_early" | "interrupted";
  steps: number;
  parameters: number;
  train_loss: number;
  /** The step of the model in `files`. */
  kept_step: number;
  valid: ValidationScores | null;
  target_tokens_per_second: number;
  seconds: number;
}

export interface TrainedModel {
  summary: TrainSummary;
  /**
   * A model folder, with its report. `Translator.load` takes it, and so does the command line once it
   * is on disk. It is empty if the run was stopped before its first step.
   */
  files: Record<string, Uint8Array<ArrayBuffer>>;
}

export async function train(data: TrainingData, options: TrainOptions = {}): Promise<TrainedModel> {
  const { device: given, valid, columns, onEvent, stop, ...settings } = options;
  const device = given ?? (await Device.shared());
  const files: TrainedModel["files"] = {};
  const listener = (json: string): boolean => {
    onEvent?.(JSON.parse(json) as TrainEvent);
    return !!stop?.aborted;
  };
  const onFile = (name: string, bytes: Uint8Array<ArrayBuffer>): void => {
    files[name] = bytes;
  };
  const corpusOf = async (data: TrainingData): Promise<wasm.Corpus> =>
    data instanceof File
      ? wasm.Corpus.from_file(data.name, await inputBytes(data), JSON.stringify({ columns }))
      : wasm.Corpus.from_pairs(...columnsOf(data));
  const summary = await call(async () => {
    const corpora = [await corpusOf(data), valid && (await corpusOf(valid))] as const;
    return wasm.train(device.raw, ...corpora, JSON.stringify(settings), listener, onFile);
  });
  return { summary: JSON.parse(summary) as TrainSummary, files };
}
