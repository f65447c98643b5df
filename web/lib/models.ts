/** The five classes that run a model. */

import { Device } from "./device.js";
import { WgformerError } from "./errors.js";
import * as wasm from "./generated/wgformer.js";
import { type Pair, call, columnsOf, textList } from "./runtime.js";
import { type ModelSource, type SourceOptions, withFiles } from "./sources.js";
import type * as types from "./types.js";

export interface LoadOptions extends SourceOptions {
  /** By default, `Device.shared()`. */
  device?: Device;
  /** How matrices are stored on the GPU. The arithmetic is f32 in each case. */
  weights?: "f32" | "f16" | "int8";
}

interface RawModel {
  info(): string;
  free(): void;
}

abstract class Model {
  abstract readonly kind: types.ModelKind;
  readonly info: types.ModelInfo;
  readonly #raw: RawModel;
  #runningCalls = 0;
  #isDisposed = false;

  /** @internal */
  constructor(raw: RawModel) {
    this.#raw = raw;
    this.info = JSON.parse(raw.info()) as types.ModelInfo;
  }

  /** Frees the model's GPU memory, as soon as its running calls have ended. */
  dispose(): void {
    if (!this.#isDisposed && this.#runningCalls === 0) this.#raw.free();
    this.#isDisposed = true;
  }

  /**
   * Makes one call, and parses the JSON that it returns.
   * @internal
   */
  protected async run<T>(
    signal: AbortSignal | undefined,
    work: (raw: never, cancelled: Promise<unknown>) => Promise<string>,
  ): Promise<T> {
    if (this.#isDisposed)
      throw new WgformerError("invalid_setting", "this model has been disposed of");
    this.#runningCalls += 1;
    const json = await call((cancelled) => work(this.#raw as never, cancelled), signal).finally(
      () => {
        this.#runningCalls -= 1;
        if (this.#isDisposed && this.#runningCalls === 0) this.#raw.free();
      },
    );
    return JSON.parse(json) as T;
  }
}

/** A model that writes text: it translates, summarises or continues. Concurrent calls share batches. */
export class Translator extends Model {
  readonly kind = "translator";

  static load(source: ModelSource, options?: LoadOptions): Promise<Translator> {
    return loadAs("translator", source, options);
  }

  translate(
    texts: readonly string[],
    options: types.TranslateOptions = {},
  ): Promise<types.Translation[]> {
    const { signal, onChunk, ...settings } = options;
    const listener =
      onChunk &&
      ((json: string): void => {
        const [index, text, is_last] = JSON.parse(json) as [number, string, boolean];
        onChunk({ index, text, is_last });
      });
    return this.run(signal, (raw: wasm.Translator, cancelled) =>
      raw.translate(textList(texts), JSON.stringify(settings), listener, cancelled),
    );
  }

  /** The cross-attention of `translation`, which this model made of `text` with `options`. */
  async attention(
    text: string,
    translation: types.Translation,
    options: Omit<types.TranslateOptions, "onChunk"> = {},
  ): Promise<types.AttentionMap> {
    const { signal, ...settings } = options;
    if (translation.terms) {
      const problem =
        "with a `glossary` the model reads a changed text, so there is no attention map";
      throw new WgformerError("invalid_setting", problem);
    }
    textList([text]);
    return this.run(signal, (raw: wasm.Translator, cancelled) =>
      raw.attention(
        text,
        Uint32Array.from(translation.token_ids),
        JSON.stringify(settings),
        cancelled,
      ),
    );
  }
}

/** Turns texts into vectors. */
export class Embedder extends Model {
  readonly kind = "embedder";

  static load(source: ModelSource, options?: LoadOptions): Promise<Embedder> {
    return loadAs("embedder", source, options);
  }

  async embed(
    texts: readonly string[],
    options: types.EmbedOptions = {},
  ): Promise<types.Embedding[]> {
    const { signal, ...settings } = options;
    const embeddings = await this.run<(types.InputReport & { vector: number[] })[]>(
      signal,
      (raw: wasm.Embedder, cancelled) =>
        raw.embed(textList(texts), JSON.stringify(settings), cancelled),
    );
    return embeddings.map((each) => ({ ...each, vector: Float32Array.from(each.vector) }));
  }
}

/** Scores texts against a query. */
export class Reranker extends Model {
  readonly kind = "reranker";

  static load(source: ModelSource, options?: LoadOptions): Promise<Reranker> {
    return loadAs("reranker", source, options);
  }

  /** The best text comes first. */
  rerank(
    query: string,
    texts: readonly string[],
    options: types.TextOptions = {},
  ): Promise<types.RankedText[]> {
    const { signal, ...settings } = options;
    return this.run(signal, (raw: wasm.Reranker, cancelled) => {
      textList([query]);
      return raw.rerank(query, textList(texts), JSON.stringify(settings), cancelled);
    });
  }
}

/** Gives each text, or each pair of texts, a label. */
export class Classifier extends Model {
  readonly kind = "classifier";
  readonly labels: string[];

  /** @internal */
  constructor(raw: wasm.Classifier) {
    super(raw);
    this.labels = raw.labels();
  }

  static load(source: ModelSource, options?: LoadOptions): Promise<Classifier> {
    return loadAs("classifier", source, options);
  }

  classify(
    texts: readonly string[],
    options: types.TextOptions = {},
  ): Promise<types.Classification[]> {
    const { signal, ...settings } = options;
    return this.run(signal, (raw: wasm.Classifier, cancelled) =>
      raw.classify(textList(texts), JSON.stringify(settings), cancelled),
    );
  }

  classifyPairs(
    pairs: readonly Pair[],
    options: types.TextOptions = {},
  ): Promise<types.Classification[]> {
    const { signal, ...settings } = options;
    return this.run(signal, (raw: wasm.Classifier, cancelled) =>
      raw.classify_pairs(...columnsOf(pairs), JSON.stringify(settings), cancelled),
    );
  }
}

/** Turns speech into text. */
export class Transcriber extends Model {
  readonly kind = "transcriber";

  static load(source: ModelSource, options?: LoadOptions): Promise<Transcriber> {
    return loadAs("transcriber", source, options);
  }

  /** `samples` are one channel at 16 kHz, as `decodeAudio` gives them. */
  async transcribe(
    samples: Float32Array,
    options: types.TranscribeOptions = {},
  ): Promise<types.Transcript> {
    if (!(samples instanceof Float32Array)) {
      throw new TypeError(
        "wgformer expects a Float32Array of samples; decodeAudio makes one of a file",
      );
    }
    const { signal, onSegment, ...settings } = options;
    const listener = (json: string): void =>
      onSegment?.(JSON.parse(json) as types.TranscriptSegment);
    const [transcript, srt, vtt] = await this.run<[types.Transcript, string, string]>(
      signal,
      (raw: wasm.Transcriber, cancelled) =>
        raw.transcribe(samples, JSON.stringify(settings), listener, cancelled),
    );
    return { ...transcript, srt, vtt };
  }
}

export type AnyModel = Translator | Embedder | Reranker | Classifier | Transcriber;

/** Loads a model as the class that its config calls for. Its `kind` tells which. */
export function load(source: ModelSource, options?: LoadOptions): Promise<AnyModel> {
  return loadAs(undefined, source, options);
}

type Loader = (...inputs: Parameters<typeof wasm.Translator.load>) => Promise<AnyModel>;

const LOADERS: Record<types.ModelKind, Loader> = {
  translator: async (...inputs) => new Translator(await wasm.Translator.load(...inputs)),
  embedder: async (...inputs) => new Embedder(await wasm.Embedder.load(...inputs)),
  reranker: async (...inputs) => new Reranker(await wasm.Reranker.load(...inputs)),
  classifier: async (...inputs) => new Classifier(await wasm.Classifier.load(...inputs)),
  transcriber: async (...inputs) => new Transcriber(await wasm.Transcriber.load(...inputs)),
};

async function loadAs<Kind extends types.ModelKind>(
  wanted: Kind | undefined,
  source: ModelSource,
  options: LoadOptions = {},
): Promise<Extract<AnyModel, { kind: Kind }>> {
  const { device: given, revision, hub, onProgress, signal, ...settings } = options;
  const device = given ?? (await Device.shared());
  const kindOf = (files: wasm.Files): types.ModelKind =>
    JSON.parse(files.kind()) as types.ModelKind;
  const model = await call(
    (cancelled) =>
      withFiles(source, { revision, hub, onProgress, signal }, kindOf, (files) =>
        LOADERS[wanted ?? kindOf(files)](device.raw, files, JSON.stringify(settings), cancelled),
      ),
    signal,
  );
  return model as Extract<AnyModel, { kind: Kind }>;
}
