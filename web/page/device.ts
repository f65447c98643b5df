/** The adapter's name and settings at the top of the page, and the worker that all tabs share. */

import type { Adapter } from "wgformer";

import { element, find, formatNumber, html } from "./dom.js";
import { Gpu, Problem } from "./gpu.js";
import { Messages, asProblem } from "./messages.js";

const messages = new Messages(element("#device-messages"));
const maxMemory = find("#max-memory", HTMLInputElement);
let current = start();

/** The worker, once its device is open. A restart gives another one. */
export async function openGpu(): Promise<Gpu> {
  const gpu = current;
  await gpu.adapter;
  return gpu;
}

function start(): Gpu {
  messages.clear();
  element("#adapter-name").textContent = "Looking for a GPU…";
  const gpu = new Gpu({ max_memory: maxMemory.valueAsNumber * 2 ** 20 || undefined }, messages.add);
  gpu.adapter.then(describe, (error: unknown) => {
    const problem = asProblem(error);
    if (problem.kind === "cancelled") return;
    element("#adapter-name").textContent = "No GPU";
    messages.addProblem(problem);
  });
  return gpu;
}

function describe(adapter: Adapter): void {
  element("#adapter-name").textContent =
    adapter.name + (adapter.kind === "software" ? " (software)" : "");
  const facts: [string, string][] = [
    ["Features", adapter.features.join(", ") || "none"],
    ["Largest buffer", `${formatNumber(adapter.max_binding_bytes / 2 ** 20)} MiB`],
    ["Shared memory", `${formatNumber(adapter.max_shared_bytes / 2 ** 10)} KiB`],
    ["Workgroup", `${formatNumber(adapter.max_workgroup_threads)} threads`],
  ];
  element("#adapter-facts").replaceChildren(
    ...facts.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]),
  );
}

element("#device-form").addEventListener("submit", (event) => {
  event.preventDefault();
  current.end(new Problem("cancelled", "the GPU was restarted"));
  current = start();
  find("#device", HTMLDetailsElement).open = false;
  element("#adapter-name").focus();
});

element("#clear-cache").addEventListener("click", () => {
  const status = element("#cache-status");
  current.request("clearCache", undefined).then(
    () => (status.textContent = "The downloaded models were removed."),
    (error: unknown) =>
      (status.textContent = `They could not be removed: ${asProblem(error).message}`),
  );
});
