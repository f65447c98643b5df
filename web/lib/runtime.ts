/** Starts the WebAssembly module, and makes calls into it. */

import { WgformerError, fromThrown } from "./errors.js";
import init, { listen } from "./generated/wgformer.js";

export type MessageListener = (level: "warning" | "note", text: string) => void;

const OUT_OF_MEMORY = "its WebAssembly module trapped, most likely for lack of memory";

let listener: MessageListener = (level, text) => {
  console[level === "warning" ? "warn" : "info"](`wgformer: ${text}`);
};
let started: Promise<void> | undefined;
let crash: WgformerError | undefined;
const runningCalls = new Set<(error: WgformerError) => void>();

/** Sends warnings and notes, such as which rows of a file were dropped, to `next` and not the console. */
export function onMessage(next: MessageListener): void {
  listener = next;
}

export function warn(text: string): void {
  listener("warning", text);
}

function receive(level: "warning" | "note" | "panic", text: string): void {
  if (level !== "panic") {
    listener(level, text);
    return;
  }
  // A panic ends the module's current task for good, so no promise of it would ever settle.
  crash ??= new WgformerError("crashed", `wgformer has stopped, and needs a new start: ${text}`);
  for (const fail of runningCalls) fail(crash);
}

async function start(): Promise<void> {
  try {
    await init();
  } catch (error) {
    started = undefined;
    throw new WgformerError("network", `the WebAssembly module did not load: ${String(error)}`);
  }
  listen(receive);
  // A failed allocation is no panic. It traps in a microtask of its own, outside every promise.
  addEventListener("error", ({ error }: { error: unknown }) => {
    if (error instanceof WebAssembly.RuntimeError && error.stack?.includes("wgformer")) {
      receive("panic", OUT_OF_MEMORY);
    }
  });
}

/** Runs `work` once the module has started. Its promise `cancelled` resolves when `signal` aborts. */
export async function call<T>(
  work: (cancelled: Promise<unknown>) => T | Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  await (started ??= start());
  if (crash) throw crash;
  signal?.throwIfAborted();
  const cancelled = Promise.withResolvers<unknown>();
  const crashed = Promise.withResolvers<never>();
  signal?.addEventListener("abort", cancelled.resolve);
  runningCalls.add(crashed.reject);
  try {
    return await Promise.race([crashed.promise, (async () => work(cancelled.promise))()]);
  } catch (thrown) {
    if (thrown instanceof WebAssembly.RuntimeError) receive("panic", OUT_OF_MEMORY);
    signal?.throwIfAborted();
    throw crash ?? fromThrown(thrown);
  } finally {
    signal?.removeEventListener("abort", cancelled.resolve);
    runningCalls.delete(crashed.reject);
  }
}

/** The generated bindings would read a string as a list of letters, and trap on other values. */
export function textList(texts: readonly string[]): string[] {
  const list: unknown = texts;
  if (!Array.isArray(list) || !list.every((text) => typeof text === "string")) {
    throw new TypeError("wgformer expects an array of strings");
  }
  return [...texts];
}

export type Pair = readonly [string, string];

/** The first texts of all pairs, and their second texts. */
export function columnsOf(pairs: readonly Pair[]): [string[], string[]] {
  const list: unknown = pairs;
  if (!Array.isArray(list) || !list.every((pair) => Array.isArray(pair) && pair.length === 2)) {
    throw new TypeError("wgformer expects an array of pairs of strings");
  }
  return [textList(pairs.map((pair) => pair[0])), textList(pairs.map((pair) => pair[1]))];
}
