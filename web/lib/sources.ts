/** Collects a model's files from the Hugging Face hub, an address or the user's own files. */

import {
  type Download,
  type Transfer,
  download,
  openCache,
  requireSmallEnough,
} from "./downloads.js";
import { WgformerError } from "./errors.js";
import * as wasm from "./generated/wgformer.js";

export type FileContents = Blob | Uint8Array<ArrayBuffer>;

/**
 * - A Hugging Face id, such as `google-t5/t5-small`.
 * - The address of a model's folder, which starts with `http`, `/`, `./` or `../`.
 * - The user's files, as from `<input type="file" webkitdirectory>`.
 * - Contents by file name, as `train` returns them.
 */
export type ModelSource = string | URL | Iterable<File> | Record<string, FileContents>;

export interface SourceOptions {
  /** A branch, tag or commit of a Hugging Face id. By default `main`. */
  revision?: string;
  /** The hub's address, for a mirror. */
  hub?: string;
  onProgress?: (download: Download) => void;
  signal?: AbortSignal;
}

interface Folder {
  label: string;
  read: (name: string) => Promise<FileContents | undefined>;
  /** Called once all of the model's files have been read. */
  onComplete?: () => Promise<void>;
}

const HUB = "https://huggingface.co";
const HUB_ID = /^\w[\w.-]*\/\w[\w.-]*$/;
const ADDRESS = /^(https?:\/\/|\.{0,2}\/)/i;
/** A model's folder has one of these. */
const MAIN_FILE = /(^|\/)(config|modules)\.json$/;

/**
 * The weights come last, so that `inspect` can refuse a model before their download.
 * @internal
 */
export async function withFiles<T>(
  source: ModelSource,
  options: SourceOptions,
  inspect: (files: wasm.Files) => void,
  use: (files: wasm.Files) => Promise<T>,
): Promise<T> {
  const folder = await open(source, options);
  const files = new wasm.Files(folder.label);
  const tried = new Set<string>();
  const found: string[] = [];
  const untried = (): string[] => files.expected_names().filter((name) => !tried.has(name));
  const isWeights = (name: string): boolean => name.endsWith(".safetensors");

  async function add(names: string[]): Promise<void> {
    const contents = await Promise.all(names.map(folder.read));
    for (const [index, name] of names.entries()) {
      tried.add(name);
      const each = contents[index];
      if (!each) continue;
      files.add(name, await bytesOf(name, each));
      found.push(name);
    }
  }

  try {
    for (let names; (names = untried().filter((name) => !isWeights(name))).length > 0;) {
      await add(names);
    }
    if (!found.some((name) => MAIN_FILE.test(name))) {
      const problem =
        "it has no config.json that may be read; give the whole folder of a model, unpacked";
      throw new WgformerError("not_found", `${folder.label}: ${problem}`);
    }
    inspect(files);
    for (const name of untried()) await add([name]);
    if (!found.some(isWeights)) {
      const problem =
        "it has no model.safetensors, the only format of weights that a browser loads";
      throw new WgformerError("unsupported", `${folder.label}: ${problem}`);
    }
    await folder.onComplete?.();
    return await use(files);
  } finally {
    files.free();
  }
}

export async function bytesOf(name: string, contents: FileContents): Promise<Uint8Array> {
  if (!(contents instanceof Blob)) return contents;
  requireSmallEnough(name, contents.size);
  try {
    return new Uint8Array(await contents.arrayBuffer());
  } catch (error) {
    const remedy = "if it is a folder or has changed, choose the file again";
    throw new WgformerError("invalid_input", `cannot read ${name} (${String(error)}); ${remedy}`);
  }
}

async function open(source: ModelSource, options: SourceOptions): Promise<Folder> {
  if (source instanceof URL) return atAddress(source, options);
  if (typeof source !== "string") {
    const named = (file: File): [string, File] => [file.webkitRelativePath || file.name, file];
    return ofContents(
      new Map(Symbol.iterator in source ? [...source].map(named) : Object.entries(source)),
    );
  }
  const name = source.trim();
  // People paste the address of a model's page on the hub.
  const id = name.startsWith(`${HUB}/`)
    ? name.slice(HUB.length + 1).replace(/(\/tree\/main)?\/?$/, "")
    : name;
  if (HUB_ID.test(id)) return onHub(id, options);
  const url = ADDRESS.test(name) && URL.parse(name, location.href);
  if (url) return atAddress(url, options);
  const expected =
    "a Hugging Face id with its owner, such as google-t5/t5-small, nor a folder's address";
  throw new WgformerError("not_found", `${JSON.stringify(name)} is neither ${expected}`);
}

/** The model's folder is the shallowest that has a config. */
function ofContents(contents: Map<string, FileContents>): Folder {
  const folders = [...contents.keys()].filter((name) => MAIN_FILE.test(name));
  const [root = "", ...others] = folders
    .map((name) => name.replace(/[^/]*$/, ""))
    .sort((a, b) => a.length - b.length);
  const other = others.find((folder) => !folder.startsWith(root));
  if (other) {
    const problem = `these files hold several models, such as ${root} and ${other}; choose one`;
    throw new WgformerError("invalid_input", problem);
  }
  return {
    label: root.slice(0, -1) || "the model",
    read: (name) => Promise.resolve(contents.get(root + name)),
  };
}

function atAddress(folder: URL, { signal, onProgress }: SourceOptions): Folder {
  const label = folder.origin + folder.pathname.replace(/\/$/, "");
  const read: Folder["read"] = (name) => {
    const url = `${label}/${encodePath(name)}${folder.search}`;
    return download({ name, url, isImmutable: false, isGuess: true, signal, onProgress });
  };
  return { label, read };
}

async function onHub(id: string, options: SourceOptions): Promise<Folder> {
  const { revision = "main", signal, onProgress } = options;
  const hub = (options.hub ?? HUB).replace(/\/$/, "");
  const url = `${hub}/api/models/${id}/revision/${encodeURIComponent(revision)}`;
  const cache = await openCache();
  const earlier = await readListing(await cache?.match(url));
  let storeListing: (() => Promise<void>) | undefined;
  const onStorable: Transfer["onStorable"] = (store) => (storeListing = store);
  const answer = await download({ name: id, url, isImmutable: false, onStorable, signal });
  if (!answer) {
    throw new WgformerError("not_found", `the hub has no model ${id} with a revision ${revision}`);
  }
  const listing = await readListing(new Response(answer));
  if (!listing?.sha || !listing.siblings) {
    throw new WgformerError("network", `${url} did not answer with a list of files`);
  }
  const folderAt = (commit: string): string =>
    `${hub}/${id}/resolve/${encodeURIComponent(commit)}/`;
  const commit = listing.sha;
  const names = new Set(listing.siblings.map((file) => file.rfilename));
  const read: Folder["read"] = async (name) => {
    if (!names.has(name)) return undefined;
    const url = folderAt(commit) + encodePath(name);
    const contents = await download({ name, url, isImmutable: true, signal, onProgress });
    if (!contents)
      throw new WgformerError("network", `the hub lists ${name}, but did not deliver it`);
    return contents;
  };
  // The cached listing changes last, so that it never leads to a commit that is half there.
  const onComplete = async (): Promise<void> => {
    await storeListing?.();
    if (!cache || !earlier?.sha || earlier.sha === commit) return;
    const outdated = new URL(folderAt(earlier.sha), location.href).href;
    const requests = (await cache.keys()).filter((request) => request.url.startsWith(outdated));
    await Promise.all(requests.map((request) => cache.delete(request)));
  };
  return { label: id, read, onComplete };
}

interface Listing {
  sha?: string;
  siblings?: { rfilename: string }[];
}

async function readListing(response?: Response): Promise<Listing | undefined> {
  return (await response?.json().catch(() => undefined)) as Listing | undefined;
}

function encodePath(name: string): string {
  return name.split("/").map(encodeURIComponent).join("/");
}
