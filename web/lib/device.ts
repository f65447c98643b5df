/** The GPU that models run on. */

import { WgformerError } from "./errors.js";
import * as wasm from "./generated/wgformer.js";
import { call } from "./runtime.js";

export interface DeviceOptions {
  /** The most GPU memory to allocate, in bytes. Browsers do not tell a card's, so 4 GiB are assumed. */
  max_memory?: number;
  /** Shader variants to use in place of the defaults, as [operation, variant]. */
  variants?: [string, string][];
}

export interface Adapter {
  /** Most browsers give only the vendor and the architecture. */
  name: string;
  backend: string;
  /** `software` runs shaders on the processor, and is for trying and testing. */
  kind: "other" | "software";
  /** The browser's user agent. */
  driver: string;
  features: string[];
  max_binding_bytes: number;
  max_shared_bytes: number;
  max_workgroup_threads: number;
}

export class Device {
  static #shared: Promise<Device> | undefined;

  private constructor(
    /** @internal */
    readonly raw: wasm.Device,
    readonly adapter: Adapter,
  ) {}

  /** Opens the most powerful adapter. */
  static async open(options: DeviceOptions = {}): Promise<Device> {
    if (!("gpu" in navigator)) {
      const problem = isSecureContext
        ? "this browser has no WebGPU; use a current Chrome, Edge, Firefox or Safari"
        : "WebGPU works only on a page from HTTPS or localhost";
      throw new WgformerError("no_adapter", problem);
    }
    const raw = await call(() => wasm.Device.open(JSON.stringify(options)));
    return new Device(raw, JSON.parse(raw.adapter()) as Adapter);
  }

  /** The device of every call that names none. A lost one is replaced, for the models loaded next. */
  static shared(): Promise<Device> {
    const earlier = Device.#shared?.catch(() => undefined);
    return (Device.#shared = (async () => {
      const device = await earlier;
      return device?.raw.is_healthy() ? device : Device.open();
    })());
  }
}
