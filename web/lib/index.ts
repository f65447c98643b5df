/** wgformer in the browser: Transformers in hand-written WGSL, on WebGPU, in a page or a worker. */

export { type Adapter, Device, type DeviceOptions } from "./device.js";
export { type Download, clearCache } from "./downloads.js";
export { type ErrorKind, WgformerError } from "./errors.js";
export { decodeAudio, readLines } from "./inputs.js";
export {
  type AnyModel,
  Classifier,
  Embedder,
  type LoadOptions,
  Reranker,
  Transcriber,
  Translator,
  load,
} from "./models.js";
export { type MessageListener, type Pair, onMessage } from "./runtime.js";
export type { ModelSource } from "./sources.js";
export * from "./training.js";
export type * from "./types.js";
