/** The page's side of the worker: starting it, and typed requests to it. */

import type { Adapter, DeviceOptions, MessageListener } from "wgformer";

import type { Context, FromWorker, ProblemKind, ToWorker } from "./protocol.js";
import type { Handlers } from "./worker.js";

export class Problem extends Error {
  constructor(
    readonly kind: ProblemKind | undefined,
    message: string,
    readonly line?: number,
  ) {
    super(message);
  }
}

type Name = keyof Handlers;
export type ResultOf<N extends Name> = Awaited<ReturnType<Handlers[N]>>;
type EventOf<N extends Name> = Parameters<Handlers[N]>[1] extends {
  emit: Context<infer Event>["emit"];
}
  ? Event
  : never;

interface Listeners<Event> {
  signal?: AbortSignal;
  onEvent?: (event: Event) => void;
  onMessage?: MessageListener;
}

interface Pending extends Listeners<never> {
  resolve: (result: never) => void;
  reject: (problem: Problem) => void;
}

/** One worker, with one open device. What it has loaded ends with it. */
export class Gpu {
  readonly adapter: Promise<Adapter>;
  readonly #worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
  readonly #pending = new Map<number, Pending>();
  #nextId = 0;
  #ended: Problem | undefined;

  constructor(options: DeviceOptions, onMessage: MessageListener) {
    this.#worker.addEventListener("message", ({ data }: MessageEvent<FromWorker>) =>
      this.#receive(data),
    );
    // A module that runs out of memory traps outside any promise.
    this.#worker.addEventListener("error", (event) => {
      this.end(new Problem("crashed", event.message || "the page's worker did not load"));
    });
    this.adapter = this.request("open", options, { onMessage });
  }

  request<N extends Name>(
    name: N,
    input: Parameters<Handlers[N]>[0],
    listeners: Listeners<EventOf<N>> = {},
  ): Promise<ResultOf<N>> {
    const id = this.#nextId++;
    const abort = (): void => this.#send({ type: "abort", id });
    return new Promise<ResultOf<N>>((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      if (listeners.signal?.aborted) throw new Problem("cancelled", "it was stopped");
      this.#pending.set(id, { ...listeners, resolve, reject });
      listeners.signal?.addEventListener("abort", abort);
      this.#send({ type: "request", id, name, input });
    }).finally(() => {
      this.#pending.delete(id);
      listeners.signal?.removeEventListener("abort", abort);
    });
  }

  /** Ends the worker, and fails its requests, running and later, with `problem`. */
  end(problem: Problem): void {
    this.#ended ??= problem;
    this.#worker.terminate();
    for (const { reject } of this.#pending.values()) reject(problem);
  }

  #send(message: ToWorker): void {
    this.#worker.postMessage(message);
  }

  #receive(message: FromWorker): void {
    const request = this.#pending.get(message.id ?? -1);
    if (message.type === "event") request?.onEvent?.(message.event as never);
    else if (message.type === "message") request?.onMessage?.(message.level, message.text);
    else if (message.type === "result") request?.resolve(message.result as never);
    else request?.reject(new Problem(message.kind, message.message, message.line));
  }
}
