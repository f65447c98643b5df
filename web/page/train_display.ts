/** Shows a training run as it goes: its figures, its loss and its samples. */

import type { TrainEvent, ValidationSample } from "wgformer";

import { element, formatNumber, html } from "./dom.js";
import type { Job } from "./job.js";
import { type Point, lossPlot } from "./plot.js";

/** A fast GPU makes hundreds of steps a second, which nobody can read. */
const REDRAW_MILLISECONDS = 200;

function formatTime(seconds: number): string {
  return seconds < 120 ? `${formatNumber(seconds)} s` : `${formatNumber(seconds / 60)} min`;
}

function sampleOf({ source, target, output }: ValidationSample): HTMLElement {
  const row = (name: string, text: string, className = ""): HTMLElement[] => [
    html("dt", {}, name),
    html("dd", { dir: "auto", class: className }, text),
  ];
  return html(
    "dl",
    { class: "sample" },
    ...row("Source", source),
    ...row("Reference", target),
    ...row("Model", output, "output"),
  );
}

export class TrainDisplay {
  /** The source of the first pair. */
  firstSource = "";
  readonly #training: Point[] = [];
  readonly #validation: Point[] = [];
  /** Each figure's value and note, by its name. */
  readonly #headlines = new Map<string, [string, string]>();
  #maxSteps = 1;
  #drawnAt = 0;

  constructor(private readonly job: Job) {}

  setHeadline(name: string, value: string, note: string): void {
    this.#headlines.set(name, [value, note]);
  }

  readonly onEvent = (event: TrainEvent): void => {
    switch (event.event) {
      case "working":
        return this.job.report(`Now ${event.description}…`, event.done ?? undefined);
      case "corpus_read":
        this.firstSource = event.source;
        return this.job.onMessage(
          "note",
          `the first pair is ${JSON.stringify(event.source.slice(0, 80))} → ${JSON.stringify(event.target.slice(0, 80))}`,
        );
      case "started":
        this.#maxSteps = event.max_steps;
        this.setHeadline(
          "Parameters",
          formatNumber(event.parameters),
          `${formatNumber(event.train_pairs)} training pairs`,
        );
        for (const name of ["Step", "Training loss", "Validation loss", "Speed"])
          this.setHeadline(name, "–", "not measured yet");
        element("#samples").replaceChildren(
          html("p", { class: "note" }, "They come with the first validation."),
        );
        element("#trained").hidden = true;
        element("#train-panels").hidden = false;
        return this.draw();
      case "stepped":
        return this.#onStep(event);
      case "validated":
        this.#validation.push([event.step, event.scores.loss]);
        this.setHeadline(
          "Validation loss",
          formatNumber(event.scores.loss, 3),
          `at step ${formatNumber(event.step)}`,
        );
        element("#samples").replaceChildren(...event.samples.map(sampleOf));
        return this.draw();
    }
  };

  #onStep({
    step,
    train_loss,
    target_tokens_per_second,
    time_left,
  }: Extract<TrainEvent, { event: "stepped" }>): void {
    this.setHeadline("Step", formatNumber(step), `of ${formatNumber(this.#maxSteps)}`);
    if (train_loss !== null && train_loss !== this.#training.at(-1)?.[1]) {
      this.#training.push([step, train_loss]);
      this.setHeadline("Training loss", formatNumber(train_loss, 3), "latest");
      this.setHeadline("Speed", formatNumber(target_tokens_per_second ?? 0), "target tokens/s");
    }
    if (performance.now() - this.#drawnAt < REDRAW_MILLISECONDS) return;
    this.job.report(
      time_left ? `Training, with about ${formatTime(time_left.secs)} left…` : "Training…",
      step / this.#maxSteps,
    );
    this.draw();
  }

  draw(): void {
    this.#drawnAt = performance.now();
    const cards = [...this.#headlines].map(([name, [value, note]]) =>
      html(
        "div",
        { class: "card" },
        html("dt", {}, name),
        html("dd", { class: "value" }, value),
        html("dd", { class: "note" }, note),
      ),
    );
    element("#train-headlines").replaceChildren(...cards);
    element("#loss-plot").replaceChildren(
      lossPlot(this.#training, this.#validation, this.#maxSteps),
    );
  }
}
