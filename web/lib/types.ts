/** The options and results of models. Their names are those of the Rust library and of `--json`. */

export type ModelKind = "translator" | "embedder" | "reranker" | "classifier" | "transcriber";

export interface ModelInfo {
  /** Its family as `transformers` names it, or `null` if it was trained from scratch. */
  model_type: string | null;
  parameters: number;
  weight_bytes: number;
  vocab_size: number;
  width: number;
  encoder_layers: number;
  decoder_layers: number;
  /** The most tokens that it reads of one text. */
  max_tokens: number;
  prefix: string | null;
  source_lang: string | null;
  target_lang: string | null;
  /** The codes that `source_lang` may be. */
  source_languages: string[];
  /** The codes that `target_lang` may be. */
  target_languages: string[];
  /** It expects one of these at the start of each input. `target_lang` chooses among them. */
  input_prefixes: string[];
}

export interface CallOptions {
  /** Cancels the work. The call then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface TextOptions extends CallOptions {
  /** Goes before each text. */
  prefix?: string;
  /** The most tokens in one batch. */
  batch_tokens?: number;
}

/** Each setting that is left out comes from the model's `generation_config.json`. */
export interface TranslateOptions extends TextOptions {
  source_lang?: string;
  target_lang?: string;
  /** The number of beams. 1 is greedy. */
  beam?: number;
  n_best?: number;
  length_penalty?: number;
  /** The most tokens to generate. */
  max_length?: number;
  min_length?: number;
  /** Any of `temperature`, `top_k` and `top_p` turns sampling on. */
  temperature?: number;
  top_k?: number;
  top_p?: number;
  seed?: number;
  repetition_penalty?: number;
  no_repeat_ngram?: number;
  /** Words that the output may not have. */
  banned?: string[];
  forced_first?: string;
  forced_last?: string;
  /** The output starts with this text. */
  target_prefix?: string;
  /** Translates a text's sentences one by one. */
  split_sentences?: boolean;
  /** Keeps inline tags and placeholders. */
  keep_markup?: boolean;
  /** Terms, each with the translation that it must get. */
  glossary?: [string, string][];
  /** Called with each output as it grows. */
  onChunk?: (chunk: TextChunk) => void;
}

/** A text's chunks, end to end, are its translation. */
export interface TextChunk {
  /** Which text it belongs to, counted from 0. */
  index: number;
  text: string;
  is_last: boolean;
}

export interface Translation {
  text: string;
  /** The log-probability of its tokens, divided by their count to the power of the length penalty. */
  score: number;
  /** Whether it reached the length limit before the model ended it. */
  cut_off: boolean;
  token_ids: number[];
  /** With `n_best`, the other outputs in order. */
  alternatives?: Omit<Translation, "token_ids">[];
  /** The characters of the input that the vocabulary cannot spell. */
  unknown_input?: string[];
  /** How often the model wanted a character that it cannot spell. */
  unknown_output_tokens?: number;
  /** The glossary's terms in the input, and whether each translation was used. */
  terms?: { source: string; target: string; used: boolean }[];
}

export interface AttentionMap {
  source: string[];
  target: string[];
  /** `[layer][head][target token][source token]` */
  weights: number[][][][];
}

export interface EmbedOptions extends TextOptions {
  /** By default, the model's own. */
  pooling?: "mean" | "cls" | "max" | "last" | "mean-sqrt" | "weighted-mean";
  normalize?: boolean;
  /** One of the model's named prompts, such as `query`. */
  prompt_name?: string;
}

/** What an encoder made of one text. */
export interface InputReport {
  /** Whether the text was longer than the model reads. */
  cut_off: boolean;
  input_tokens: number;
  /** The characters that the vocabulary cannot spell. */
  unknown_input: string[];
}

export interface Embedding extends InputReport {
  vector: Float32Array;
}

export interface RankedText extends InputReport {
  /** The text's place in the input, counted from 0. */
  index: number;
  score: number;
}

export interface Classification extends InputReport {
  label: string;
  score: number;
  /** A score for each of the classifier's `labels`. */
  scores: number[];
}

export interface TranscribeOptions extends CallOptions {
  /** The spoken language, such as `de`. By default it is detected. */
  language?: string;
  /** `translate` writes English. */
  task?: "transcribe" | "translate";
  beam?: number;
  no_speech_threshold?: number;
  /** Called with each segment as it is finished. */
  onSegment?: (segment: TranscriptSegment) => void;
}

/** Times are in seconds. */
export interface TranscriptSegment {
  start: number;
  end: number;
  text: string;
}

export interface Transcript {
  text: string;
  language: string | null;
  language_probability: number | null;
  duration: number;
  segments: TranscriptSegment[];
  /** The segments as a subtitle file. */
  srt: string;
  vtt: string;
}
