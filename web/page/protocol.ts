/** The messages between the page and its worker. */

import type { ErrorKind } from "wgformer";

import type { Handlers } from "./worker.js";

/** The worker holds two models: that of the Run tab, and the one that was last trained. */
export type Slot = "run" | "trained";

export type ProblemKind = ErrorKind | "cancelled";

export interface Context<Event = never> {
  emit: (event: Event) => void;
  signal: AbortSignal;
}

export type ToWorker =
  | { type: "request"; id: number; name: keyof Handlers; input: unknown }
  | { type: "abort"; id: number };

export type FromWorker =
  | { type: "event"; id: number; event: unknown }
  | { type: "message"; id?: number; level: "warning" | "note"; text: string }
  | { type: "result"; id: number; result: unknown }
  | { type: "failure"; id: number; kind?: ProblemKind; message: string; line?: number };
