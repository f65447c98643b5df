/** The error that this package throws. */

export type ErrorKind =
  | "invalid_setting"
  | "invalid_input"
  | "too_long"
  | "not_found"
  | "permission_denied"
  | "corrupt"
  | "unsupported"
  | "network"
  | "no_adapter"
  | "out_of_memory"
  | "device_lost"
  | "device"
  | "diverged"
  /** The WebAssembly module has stopped. Only a new worker, or a reload, starts it again. */
  | "crashed";

/** Its message names the cause and the remedy. An option appears there in backticks. */
export class WgformerError extends Error {
  override readonly name = "WgformerError";

  constructor(
    readonly kind: ErrorKind,
    message: string,
    /** The line at fault in a text file or a shader, counted from 1. */
    readonly line?: number,
  ) {
    super(message);
  }
}

/** The module throws its errors as JSON after this prefix. Anything else came from a callback. */
const PREFIX = "wgformer:";

export function fromThrown(thrown: unknown): unknown {
  if (typeof thrown !== "string" || !thrown.startsWith(PREFIX)) return thrown;
  const error = JSON.parse(thrown.slice(PREFIX.length)) as {
    kind: ErrorKind;
    message: string;
    line: number | null;
  };
  return new WgformerError(error.kind, error.message, error.line ?? undefined);
}
