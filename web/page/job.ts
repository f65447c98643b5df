/** A form that starts work on the GPU, shows its progress and can stop it. */

import type { MessageListener } from "wgformer";

import { openGpu } from "./device.js";
import { element, find } from "./dom.js";
import type { Gpu } from "./gpu.js";
import { Messages, asProblem } from "./messages.js";

export interface Job {
  gpu: Gpu;
  signal: AbortSignal;
  onMessage: MessageListener;
  messages: Messages;
  /** Shows what is being done, with the fraction that is finished where that is known. */
  report: (status: string, done?: number) => void;
}

/** The messages of each form whose job is running, by its name. */
const running = new Map<string, Messages>();

/** Runs `work` whenever `#NAME-form` is submitted. It returns the status to leave on the page. */
export function onSubmit(name: string, work: (job: Job) => Promise<string>): void {
  const form = find(`#${name}-form`, HTMLFormElement);
  const messages = new Messages(element(`#${name}-messages`));
  const start = find(".start", HTMLButtonElement, form);
  const stop = find(".stop", HTMLButtonElement, form);
  const progress = find("progress", HTMLProgressElement, form);
  const status = find(".status", HTMLElement, form);
  let controller = new AbortController();

  function report(text: string, done?: number): void {
    if (!controller.signal.aborted) status.textContent = text;
    if (done === undefined) progress.removeAttribute("value");
    else progress.value = done;
  }

  function setBusy(isBusy: boolean): void {
    for (const fields of form.querySelectorAll("fieldset")) fields.disabled = isBusy;
    start.disabled = isBusy;
    stop.disabled = progress.hidden = !isBusy;
    // A screen reader would otherwise read out every step.
    status.setAttribute("aria-busy", String(isBusy));
  }

  async function run(): Promise<void> {
    const focused = document.activeElement;
    controller = new AbortController();
    messages.clear();
    setBusy(true);
    stop.focus({ preventScroll: true });
    report("Starting…");
    running.set(name, messages);
    if (running.size > 1) {
      running
        .get("rank")
        ?.add("warning", "other work shares the GPU with this ranking, so its times are too long");
    }
    try {
      const job = {
        gpu: await openGpu(),
        signal: controller.signal,
        onMessage: messages.add,
        messages,
        report,
      };
      status.textContent = await work(job);
    } catch (error) {
      const problem = asProblem(error);
      status.textContent = problem.kind === "cancelled" ? "Stopped." : "";
      if (problem.kind !== "cancelled") messages.addProblem(problem);
    }
    running.delete(name);
    const hadFocus = document.activeElement === stop;
    setBusy(false);
    if (hadFocus && focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!start.disabled) void run();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    const submits = event.ctrlKey || event.metaKey;
    // Starting moves the focus to Stop, which the same key must not press.
    if (submits || (event.repeat && event.target instanceof HTMLButtonElement))
      event.preventDefault();
    if (submits && !event.repeat) form.requestSubmit();
  });
  stop.addEventListener("click", () => {
    status.textContent = "Stopping…";
    controller.abort();
  });
  // Firefox keeps a button disabled across a reload.
  setBusy(false);
}
