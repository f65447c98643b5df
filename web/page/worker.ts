/** The worker that holds the GPU and the models, so that the page itself never waits for either. */

import * as wgformer from "wgformer";
import * as lab from "wgformer/unstable-lab";

import type { Context, FromWorker, Slot, ToWorker } from "./protocol.js";

/** The most tokens of each side that an attention map shows. */
const MAX_MAP_TOKENS = 48;

let device: wgformer.Device | undefined;
const models = new Map<Slot, wgformer.AnyModel>();

function modelIn<Kind extends wgformer.ModelKind>(
  slot: Slot,
  kind: Kind,
): Extract<wgformer.AnyModel, { kind: Kind }> {
  const model = models.get(slot);
  if (model?.kind !== kind) throw new Error(`no ${kind} is loaded`);
  return model as Extract<wgformer.AnyModel, { kind: Kind }>;
}

const handlers = {
  async open(options: wgformer.DeviceOptions) {
    device = await wgformer.Device.open(options);
    return device.adapter;
  },

  clearCache: () => wgformer.clearCache(),
  readLines: (file: File) => wgformer.readLines(file),

  async load(
    input: { slot: Slot; source: wgformer.ModelSource },
    { emit, signal }: Context<wgformer.Download>,
  ): Promise<{ kind: wgformer.ModelKind; info: wgformer.ModelInfo }> {
    // The earlier model goes first, so that the two never need memory together.
    models.get(input.slot)?.dispose();
    models.delete(input.slot);
    const model = await wgformer.load(input.source, { device, signal, onProgress: emit });
    models.set(input.slot, model);
    return { kind: model.kind, info: model.info };
  },

  translate(
    input: { slot: Slot; texts: string[]; options: wgformer.TranslateOptions },
    { emit, signal }: Context<wgformer.TextChunk>,
  ) {
    return modelIn(input.slot, "translator").translate(input.texts, {
      ...input.options,
      signal,
      onChunk: emit,
    });
  },

  async attention(
    input: {
      slot: Slot;
      text: string;
      translation: wgformer.Translation;
      options: wgformer.TranslateOptions;
    },
    { signal }: Context,
  ) {
    // A token's attention does not depend on later tokens.
    const start = {
      ...input.translation,
      token_ids: input.translation.token_ids.slice(0, MAX_MAP_TOKENS + 1),
    };
    const map = await modelIn(input.slot, "translator").attention(input.text, start, {
      ...input.options,
      signal,
    });
    const cut = <T>(list: T[]): T[] => list.slice(0, MAX_MAP_TOKENS);
    return {
      source: cut(map.source),
      target: cut(map.target),
      weights: map.weights.map((layer) => layer.map((head) => cut(head).map(cut))),
      isCut: Math.max(map.source.length, map.target.length) > MAX_MAP_TOKENS,
    };
  },

  embed: (texts: string[], { signal }: Context) =>
    modelIn("run", "embedder").embed(texts, { signal }),

  classify: (texts: string[], { signal }: Context) =>
    modelIn("run", "classifier").classify(texts, { signal }),

  rerank: (input: { query: string; texts: string[] }, { signal }: Context) =>
    modelIn("run", "reranker").rerank(input.query, input.texts, { signal }),

  transcribe: (samples: Float32Array, { emit, signal }: Context<wgformer.TranscriptSegment>) =>
    modelIn("run", "transcriber").transcribe(samples, { signal, onSegment: emit }),

  train(
    input: { data: wgformer.TrainingData; options: wgformer.TrainOptions },
    { emit, signal }: Context<wgformer.TrainEvent>,
  ) {
    return wgformer.train(input.data, { ...input.options, device, stop: signal, onEvent: emit });
  },

  operations: () => lab.operations(),
  starters: (operation: string) => lab.starters(operation),

  check: (_: undefined, { emit, signal }: Context<string>) =>
    lab.check({ device, signal, onStatus: emit }),

  rank: (options: lab.RankOptions, { emit, signal }: Context<string | lab.RankedTable>) =>
    lab.rank({ ...options, device, signal, onStatus: emit, onTable: emit }),
};

export type Handlers = typeof handlers;

/** The running requests, in the order in which they started. */
const running = new Map<number, AbortController>();

function send(message: FromWorker): void {
  postMessage(message);
}

// The library does not say which call a message is about. It is nearly always the newest.
wgformer.onMessage((level, text) =>
  send({ type: "message", id: [...running.keys()].at(-1), level, text }),
);

addEventListener("message", ({ data }: MessageEvent<ToWorker>) => {
  if (data.type === "abort") running.get(data.id)?.abort();
  else void answer(data.id, data.name, data.input);
});

async function answer(id: number, name: keyof Handlers, input: unknown): Promise<void> {
  const controller = new AbortController();
  running.set(id, controller);
  const context = {
    signal: controller.signal,
    emit: (event: unknown) => send({ type: "event", id, event }),
  };
  try {
    send({ type: "result", id, result: await handlers[name](input as never, context) });
  } catch (error) {
    const { kind, line } = error instanceof wgformer.WgformerError ? error : {};
    const message = error instanceof Error ? error.message : String(error);
    send({
      type: "failure",
      id,
      kind: error === controller.signal.reason ? "cancelled" : kind,
      message,
      line,
    });
  } finally {
    running.delete(id);
  }
}
