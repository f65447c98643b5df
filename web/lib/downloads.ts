/** Downloads files with progress, and keeps them in the browser's cache. */

import { WgformerError } from "./errors.js";
import { warn } from "./runtime.js";

const CACHE = "wgformer-models";
/** The module's memory is 32 bits wide, and one allocation can take half of it. */
const MAX_FILE_BYTES = 2 ** 31 - 1;

export interface Download {
  /** The file's name within the model. */
  file: string;
  /** The bytes that have arrived. */
  done: number;
  /** The file's size, if the server states it. */
  total?: number;
}

export interface Transfer {
  /** What messages and progress call the file. */
  name: string;
  url: string;
  /** Whether the address always has the same contents, so that a cached copy needs no request. */
  isImmutable: boolean;
  /** Whether the file may well be missing. S3 and other stores then answer 403. */
  isGuess?: boolean;
  /** If given, it gets the function that caches the file, and nothing is cached until that is called. */
  onStorable?: (store: () => Promise<void>) => void;
  signal?: AbortSignal;
  onProgress?: (download: Download) => void;
}

/** Removes every model that this package has cached for this site. */
export async function clearCache(): Promise<void> {
  await caches.delete(CACHE);
}

/** A private window or a sandboxed frame may have no cache, and then every load downloads. */
export function openCache(): Promise<Cache | undefined> {
  return (async () => caches.open(CACHE))().catch(() => undefined);
}

/**
 * The file's contents, or `undefined` if the server has no such file. That answer is cached too, so
 * that a model loads offline with exactly the files that it had online.
 */
export async function download(transfer: Transfer): Promise<Blob | undefined> {
  const { url, signal } = transfer;
  const cache = await openCache();
  const cached = await cache?.match(url);
  if (cached && transfer.isImmutable) return contentsOf(cached);

  let response: Response;
  try {
    response = await fetch(url, { signal, cache: "no-store" });
  } catch (error) {
    signal?.throwIfAborted();
    if (cached) return contentsOf(cached);
    const remedy =
      "check the connection, and that the server allows this site (CORS), in its 404s too";
    throw new WgformerError("network", `cannot fetch ${url} (${String(error)}); ${remedy}`);
  }
  // The servers of single-page apps answer with their page for any file that they lack.
  const isMissing =
    response.status === 404 ||
    (response.status === 403 && !!transfer.isGuess) ||
    (response.ok && !!response.headers.get("Content-Type")?.startsWith("text/html"));
  const isCurrent = !!cached?.ok && response.ok && hasSameVersion(cached, response);
  if (isMissing || isCurrent || !response.ok) await response.body?.cancel();
  const mayPass = response.status >= 500 || [408, 429].includes(response.status);
  if (!isMissing && cached && (isCurrent || mayPass)) return contentsOf(cached);
  if (!isMissing && !response.ok) throw refusal(url, response.status);

  const contents = isMissing ? undefined : await receive(response, transfer);
  const copy = new Response(contents, {
    status: contents ? 200 : 404,
    headers: versionOf(response),
  });
  // A missing file at an immutable address is a fault of the server, which may pass.
  if (!contents && transfer.isImmutable) return undefined;
  const store = async (): Promise<void> =>
    cache?.put(url, copy).catch((error: unknown) => {
      warn(
        `the browser did not cache ${transfer.name}, so the next load downloads it (${String(error)})`,
      );
    });
  if (transfer.onStorable) transfer.onStorable(store);
  else await store();
  return contents;
}

async function contentsOf(cached: Response): Promise<Blob | undefined> {
  return cached.ok ? cached.blob() : undefined;
}

/** Another site's ETag is hidden unless its server exposes it. */
function versionOf(response: Response): [string, string][] {
  return [...response.headers].filter(([name]) => name === "etag" || name === "last-modified");
}

function hasSameVersion(cached: Response, response: Response): boolean {
  const version = versionOf(response);
  return version.length > 0 && String(version) === String(versionOf(cached));
}

function refusal(url: string, status: number): WgformerError {
  const answer = `${url} answered with status ${status}`;
  return status === 401 || status === 403
    ? new WgformerError(
        "permission_denied",
        `${answer}; the model is private, or its name is wrong`,
      )
    : new WgformerError("network", `${answer}; try again later`);
}

async function receive(response: Response, { name, signal, onProgress }: Transfer): Promise<Blob> {
  const stated = Number(response.headers.get("Content-Length"));
  const parts: Uint8Array<ArrayBuffer>[] = [];
  const reader = response.body?.getReader();
  let done = 0;
  try {
    while (reader) {
      requireSmallEnough(name, Math.max(stated, done));
      const part = await reader.read().catch((error: unknown) => {
        signal?.throwIfAborted();
        throw new WgformerError(
          "network",
          `the download of ${name} broke off (${String(error)}); try again`,
        );
      });
      if (part.done) break;
      parts.push(part.value);
      done += part.value.length;
      // A compressed response states its size before decompression.
      onProgress?.({ file: name, done, total: stated >= done ? stated : undefined });
    }
  } finally {
    void reader?.cancel().catch(() => undefined);
  }
  return new Blob(parts);
}

export function requireSmallEnough(name: string, bytes: number): void {
  if (bytes > MAX_FILE_BYTES) {
    const problem = `${name} has ${bytes} bytes, and a browser can load 2 GiB; use a smaller model`;
    throw new WgformerError("out_of_memory", problem);
  }
}
