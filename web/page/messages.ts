/** Shows what happened, and what to do about it. */

import { type MessageListener, WgformerError } from "wgformer";

import { button, find, html } from "./dom.js";
import { Problem } from "./gpu.js";
import type { ProblemKind } from "./protocol.js";

const MAX_NOTES = 20;
const NEED_RESTART: ProblemKind[] = ["device_lost", "device", "out_of_memory", "crashed"];

/** A title, and what to do where the library's message does not say it for this page. */
const ADVICE: Partial<Record<ProblemKind, [string, string?]>> = {
  no_adapter: [
    "WebGPU is not available",
    "If the browser is current, turn on graphics acceleration in its settings, and update the card's driver. " +
      "The command line runs the same shaders without a browser.",
  ],
  out_of_memory: [
    "There is too little memory",
    "Close other tabs and programs that use the GPU, or pick a smaller model, and restart the GPU. The memory limit is under the adapter's name, at the top.",
  ],
  device_lost: [
    "The GPU was lost",
    "Its driver was reset, or the computer slept. Restart the GPU and try again. Your text, your shader and a model that you have trained are kept.",
  ],
  device: [
    "The GPU refused the work",
    "Restart the GPU. If it happens again, run the check in the Shaders tab, and report its result.",
  ],
  crashed: [
    "wgformer stopped",
    "A damaged file or a lack of memory can cause this. Restart the GPU, and try another or a smaller file.",
  ],
  network: ["The download failed"],
  not_found: ["The model was not found"],
  permission_denied: ["The model cannot be downloaded"],
  corrupt: ["The file is damaged"],
  unsupported: ["This model cannot run here"],
  invalid_input: ["The input cannot be used"],
  invalid_setting: ["That cannot work"],
  too_long: ["A text is too long", "Split it into shorter lines."],
  diverged: ["Training diverged", "Try a smaller size of model."],
};

/** The library names a setting in backticks. These have a field on this page. */
const FIELDS: Record<string, string> = {
  "`max_memory`": "the memory limit",
  "`columns`": "the fields Source column and Target column",
  "`beam`": "Beams",
  "`max_steps`": "Steps",
};

function sentence(text: string): string {
  const plain = text.replace(/`\w+`/g, (name) => FIELDS[name] ?? name);
  // A message may start with a file's name, whose case must stay.
  const start = /^[a-z]+ /.test(plain) ? plain.charAt(0).toUpperCase() + plain.slice(1) : plain;
  return /[.?]$|\n/.test(start) ? start : `${start}.`;
}

export function asProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  if (error instanceof WgformerError) return new Problem(error.kind, error.message, error.line);
  return new Problem(undefined, String(error));
}

/** The messages of one part of the page. */
export class Messages {
  constructor(private readonly area: HTMLElement) {}

  clear(): void {
    this.area.replaceChildren();
  }

  readonly add: MessageListener = (level, text) => {
    const count = this.area.childElementCount;
    const shown =
      count < MAX_NOTES ? sentence(text) : "Further messages are in the browser's console.";
    if (count >= MAX_NOTES) console.warn(text);
    if (count <= MAX_NOTES) this.area.append(html("p", { class: level, role: "status" }, shown));
  };

  /** Returns the card that it shows. */
  addProblem({ kind, message }: Problem, title?: string): HTMLElement {
    const [usualTitle, advice] = (kind && ADVICE[kind]) ?? ["Something went wrong"];
    const needsRestart = !!kind && NEED_RESTART.includes(kind);
    const restart = (): void => {
      this.clear();
      find("#device-form", HTMLFormElement).requestSubmit();
    };
    const card = html(
      "div",
      { class: "card problem", role: "alert" },
      html("h2", {}, title ?? usualTitle),
      html("p", {}, sentence(message)),
      !!advice && html("p", { class: "note" }, advice),
      needsRestart && button("Restart the GPU", restart, "primary"),
    );
    this.area.append(card);
    return card;
  }
}
