/** Runs each kind of model in the Run tab, and draws its results. */

import type { InputReport, TranscriptSegment, TranslateOptions, Translation } from "wgformer";

import { attentionCard } from "./attention.js";
import { button, card, formatNumber, html, meter, save, table } from "./dom.js";
import { heatMap } from "./heat_map.js";
import type { Job } from "./job.js";
import { asProblem } from "./messages.js";

/** The most texts whose similarities are drawn. */
const MAX_COMPARED = 24;

function saveButton(label: string, name: string, contents: () => string): HTMLElement {
  return button(label, () => save(name, contents()), "link");
}

/** Says which inputs were cut off, or had characters that the model cannot read. */
export function warnOfLosses(
  job: Job,
  results: (InputReport | Translation)[],
  cutOff: string,
): void {
  const count = (has: (result: InputReport | Translation) => boolean): string | false => {
    const found = results.filter(has).length;
    return found > 0 && (results.length > 1 ? ` in ${found} of ${results.length} lines` : " ");
  };
  const warn = (where: string | false, problem: string): void => {
    if (where) job.onMessage("warning", `${problem}${where}`.trim());
  };
  const unknown = [...new Set(results.flatMap((result) => result.unknown_input ?? []))];
  warn(
    count((result) => result.cut_off),
    cutOff,
  );
  warn(
    count((result) => !!result.unknown_input?.length),
    `the model cannot read ${unknown.slice(0, 20).join(" ")}`,
  );
  warn(
    count((result) => "unknown_output_tokens" in result),
    "the model left out characters that it cannot spell",
  );
}

export const OUTPUT_CUT_OFF = "the output reached the length limit";
const INPUT_CUT_OFF = "the model read only the start of the text";

export async function translate(
  job: Job,
  area: HTMLElement,
  texts: string[],
  options: TranslateOptions,
  hasAttention: boolean,
): Promise<void> {
  const outputs = texts.map(() => html("p", { class: "output", dir: "auto" }));
  const rows = texts.map((text, index) =>
    html(
      "div",
      { class: "result" },
      html("p", { class: "note", dir: "auto" }, text),
      outputs[index],
    ),
  );
  const list = card("Output", html("div", { class: "results" }, ...rows));
  area.replaceChildren(list);
  let finished = 0;
  const translations = await job.gpu.request(
    "translate",
    { slot: "run", texts, options },
    {
      ...job,
      onEvent: ({ index, text, is_last }) => {
        outputs[index]?.append(text);
        finished += Number(is_last);
        job.report(
          `Writing: ${finished} of ${texts.length} lines are finished`,
          finished / texts.length,
        );
      },
    },
  );
  warnOfLosses(job, translations, OUTPUT_CUT_OFF);
  const lines = (): string =>
    translations.map((each) => `${each.text.replaceAll("\n", "\\n")}\n`).join("");
  list.append(html("div", { class: "row" }, saveButton("Save as text", "output.txt", lines)));

  const maps = translations.flatMap((translation, index) => {
    if (!hasAttention || translation.token_ids.length === 0) return [];
    const show = async (signal?: AbortSignal): Promise<void> => {
      const map = await job.gpu.request(
        "attention",
        {
          slot: "run",
          text: texts[index] ?? "",
          translation,
          options,
        },
        { signal },
      );
      if (list.isConnected) area.replaceChildren(list, attentionCard(map));
    };
    return [{ row: rows[index], show }];
  });
  for (const { row, show } of maps.length > 1 ? maps : []) {
    const onClick = (): void =>
      void show().catch((error: unknown) => job.messages.addProblem(asProblem(error)));
    row?.append(button("Show its attention", onClick, "link"));
  }
  job.report("Drawing the attention…");
  await maps[0]?.show(job.signal);
}

function cosine(a: Float32Array, b: Float32Array): number {
  const dot = (x: Float32Array, y: Float32Array): number =>
    x.reduce((sum, value, index) => sum + value * (y[index] ?? 0), 0);
  return dot(a, b) / (Math.sqrt(dot(a, a) * dot(b, b)) || 1);
}

export async function embed(job: Job, area: HTMLElement, texts: string[]): Promise<void> {
  const embeddings = await job.gpu.request("embed", texts, job);
  warnOfLosses(job, embeddings, INPUT_CUT_OFF);
  const vectors = embeddings.map((each) => each.vector);
  const start = (vector?: Float32Array): string =>
    [...(vector?.subarray(0, 4) ?? [])].map((value) => value.toFixed(3)).join(", ");
  const rows = texts.map((text, index) =>
    html(
      "div",
      { class: "result" },
      html("p", { dir: "auto" }, `${index + 1}. ${text}`),
      html("code", { class: "output" }, `[${start(vectors[index])}, …]`),
    ),
  );
  const list = card(
    `Vectors of ${vectors[0]?.length ?? 0} numbers`,
    html("div", { class: "results" }, ...rows),
    html(
      "div",
      { class: "row" },
      saveButton("Save as JSON", "vectors.json", () =>
        JSON.stringify(vectors.map((vector) => [...vector])),
      ),
    ),
  );
  const compared = vectors.slice(0, MAX_COMPARED);
  const labels = compared.map((_, index) => `${index + 1}. ${texts[index] ?? ""}`);
  const similarities = compared.map((a) => compared.map((b) => cosine(a, b)));
  const caption = `The cosine of each pair of ${vectors.length > MAX_COMPARED ? `the first ${MAX_COMPARED} ` : ""}vectors. The stronger a cell, the closer their meanings.`;
  const map = html("div", {}, heatMap("Similarity", labels, labels, similarities));
  area.replaceChildren(list, card("Similarity", map, html("p", { class: "note" }, caption)));
}

interface ScoredText {
  text: string;
  score: number;
  label?: string;
}

function showScores(area: HTMLElement, title: string, rows: ScoredText[], json: unknown): void {
  const scores = rows.map((row) => row.score);
  // A reranker's scores may be logits, which have no fixed range.
  const least = Math.min(0, ...scores);
  const range = Math.max(1, ...scores) - least;
  const scored = table<ScoredText>(
    [
      { title: "Text", cell: (row) => row.text },
      ...(rows[0]?.label === undefined
        ? []
        : [{ title: "Label", class: "output", cell: (row: ScoredText) => row.label }]),
      { title: "Score", class: "number", cell: (row) => formatNumber(row.score, 3) },
      { title: "", class: "optional", cell: (row) => meter((row.score - least) / range) },
    ],
    rows,
  );
  scored.classList.add("results");
  area.replaceChildren(
    card(
      title,
      scored,
      html(
        "div",
        { class: "row" },
        saveButton("Save as JSON", "scores.json", () => JSON.stringify(json)),
      ),
    ),
  );
}

export async function classify(job: Job, area: HTMLElement, texts: string[]): Promise<void> {
  const labels = await job.gpu.request("classify", texts, job);
  warnOfLosses(job, labels, INPUT_CUT_OFF);
  showScores(
    area,
    "Labels",
    labels.map((each, index) => ({ ...each, text: texts[index] ?? "" })),
    labels,
  );
}

export async function rerank(
  job: Job,
  area: HTMLElement,
  query: string,
  texts: string[],
): Promise<void> {
  const ranked = await job.gpu.request("rerank", { query, texts }, job);
  warnOfLosses(job, ranked, INPUT_CUT_OFF);
  showScores(
    area,
    "Best first",
    ranked.map((each) => ({ ...each, text: texts[each.index] ?? "" })),
    ranked,
  );
}

export async function transcribe(
  job: Job,
  area: HTMLElement,
  samples: Float32Array,
): Promise<void> {
  const rows = html("div", { class: "results" });
  const list = card("Transcript", rows);
  area.replaceChildren(list);
  const clock = (seconds: number): string =>
    `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  const onEvent = ({ start, end, text }: TranscriptSegment): void => {
    const times = html("p", { class: "note" }, `${clock(start)} to ${clock(end)}`);
    rows.append(
      html("div", { class: "result" }, times, html("p", { class: "output", dir: "auto" }, text)),
    );
    job.report(`Transcribed up to ${clock(end)}`, (end * 16_000) / samples.length);
  };
  const transcript = await job.gpu.request("transcribe", samples, { ...job, onEvent });
  if (!transcript.text) rows.append(html("p", { class: "note" }, "No speech was found."));
  list.append(
    html(
      "div",
      { class: "row" },
      saveButton("Save as text", "transcript.txt", () => `${transcript.text}\n`),
      saveButton("Save as SRT", "transcript.srt", () => transcript.srt),
      saveButton("Save as WebVTT", "transcript.vtt", () => transcript.vtt),
    ),
  );
}
