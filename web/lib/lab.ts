/** Checks and ranks shader variants on this GPU. It is free to change between releases. */

import { type Adapter, Device } from "./device.js";
import * as wasm from "./generated/wgformer.js";
import { call } from "./runtime.js";

export interface LabOptions {
  /** By default, `Device.shared()`. */
  device?: Device;
  /** By default, all operations. */
  operation?: string;
  /** Called with a few words about each piece of work as it starts. */
  onStatus?: (status: string) => void;
  signal?: AbortSignal;
}

export interface RankOptions extends LabOptions {
  /** Such as `512x512x512`. By default, shapes that suit the adapter. */
  shapes?: string[];
  /** WGSL to rank beside our variants. A compile error has the `line` of this text. */
  shaders?: { name: string; text: string }[];
  /** Called with each table as it is finished. */
  onTable?: (table: RankedTable) => void;
}

/** A shader to start from, whose header explains its bindings, constants and grid. */
export interface Starter {
  name: string;
  variant: string;
  shader: string;
  /** What it needs beyond WebGPU's defaults. */
  needs: string[];
  text: string;
}

/** A row of `wgformer bench --json`, which has further fields. */
export interface Measurement {
  operation: string;
  variant: string;
  shape: string;
  /** Its place in its table, from 1. Variants that tie have the same. */
  rank: number;
  tied: boolean;
  milliseconds: number;
  /** Whether the time is that of a forward and a backward pass together. */
  includes_backward: boolean;
  gflops?: number;
  gbps?: number;
  /** Its speedup over `naive`. */
  speedup?: number;
  /** The relative distance from the f64 reference. */
  error: number | null;
  /** Whether a model would use it at this shape. */
  chosen: boolean;
  adapter: string;
}

export interface RankedTable {
  /** The fastest first. */
  rows: Measurement[];
  left_out: { variant: string; reason: string }[];
}

/** What `wgformer check --json` prints. */
export interface CheckReport {
  adapter: Adapter;
  passed: number;
  failed: number;
  /** False if the device was lost, so that later variants were not tried. */
  complete: boolean;
  variants: {
    operation: string;
    variant: string;
    cases: number;
    error: number;
    failure: string | null;
  }[];
  left_out: { operation: string; variant: string; needs: string }[];
}

export function operations(): Promise<string[]> {
  return call(() => wasm.operations());
}

export async function starters(operation: string): Promise<Starter[]> {
  return JSON.parse(await call(() => wasm.starters(operation))) as Starter[];
}

/** Compares every variant that this GPU can run with its CPU reference. */
export async function check(options: LabOptions = {}): Promise<CheckReport> {
  const device = options.device ?? (await Device.shared());
  const onStatus = (json: string): void => options.onStatus?.(JSON.parse(json) as string);
  const report = await call(
    (cancelled) => wasm.check(device.raw, options.operation, onStatus, cancelled),
    options.signal,
  );
  return JSON.parse(report) as CheckReport;
}

/** Times an operation's variants. There is a table for each shape. */
export async function rank(options: RankOptions = {}): Promise<RankedTable[]> {
  const { device: given, onStatus, onTable, signal, ...settings } = options;
  const device = given ?? (await Device.shared());
  const tables: RankedTable[] = [];
  const statusListener = (json: string): void => onStatus?.(JSON.parse(json) as string);
  const tableListener = (json: string): void => {
    const table = JSON.parse(json) as RankedTable;
    tables.push(table);
    onTable?.(table);
  };
  await call(
    (cancelled) =>
      wasm.rank(device.raw, JSON.stringify(settings), statusListener, tableListener, cancelled),
    signal,
  );
  return tables;
}
