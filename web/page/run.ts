/** The Run tab: choosing and loading a model, and collecting its input. */

import { type ModelKind, type ModelSource, decodeAudio } from "wgformer";

import { CATALOGUE, type Offer } from "./catalogue.js";
import { openGpu } from "./device.js";
import { acceptDrops, element, find, formatNumber } from "./dom.js";
import { type Gpu, Problem, type ResultOf } from "./gpu.js";
import { type Job, onSubmit } from "./job.js";
import { Messages, asProblem } from "./messages.js";
import * as results from "./results.js";

const MAX_LINES = 2_000;
const MAX_CHARACTERS = 1_000_000;

const model = find("#model", HTMLSelectElement);
const modelName = find("#model-name", HTMLInputElement);
const modelFolder = find("#model-folder", HTMLInputElement);
const language = find("#language", HTMLSelectElement);
const beam = find("#beam", HTMLInputElement);
const query = find("#query", HTMLInputElement);
const text = find("#text", HTMLTextAreaElement);
const inputFile = find("#input-file", HTMLInputElement);
const output = element("#run-results");

/** The model in the worker, while it is the one that the fields name. */
let loaded: (ResultOf<"load"> & { gpu: Gpu }) | undefined;

function offer(): Offer | undefined {
  return CATALOGUE.find((each) => each.id === model.value);
}

/** The kind of a model from outside the catalogue is known only once it has loaded. */
function showFieldsFor(kind: ModelKind | undefined, languages: string[] = []): void {
  const names = new Intl.DisplayNames("en", { type: "language" });
  const nameOf = (code: string): string => (/^[a-z]{2,3}$/.test(code) && names.of(code)) || code;
  language.replaceChildren(...languages.map((code) => new Option(nameOf(code), code)));
  if (!offer()) language.prepend(new Option("As the text says", "", true, true));
  element("#language-field").hidden = languages.length === 0;
  element("#beam-field").hidden = kind !== "translator";
  element("#query-field").hidden = kind !== "reranker";
  element("#text-field").hidden = kind === "transcriber";
  const files = kind ? "a text file" : "a text file or a recording";
  element("#file-prompt").textContent =
    kind === "transcriber" ? "Drop a recording here" : `Or drop ${files} here`;
}

function onModelChange(): void {
  const chosen = offer();
  loaded = undefined;
  element("#model-name-field").hidden = model.value !== "name";
  element("#model-folder-field").hidden = model.value !== "folder";
  // The example of one model replaces that of another, but never the user's own text.
  if (chosen && (!text.value || CATALOGUE.some((each) => each.lines.join("\n") === text.value))) {
    text.value = chosen.lines.join("\n");
  }
  query.value ||= chosen?.query ?? "";
  // Left empty, the model's own setting holds.
  beam.value = chosen ? "1" : "";
  showFieldsFor(chosen?.kind, chosen?.languages);
}

function modelSource(): ModelSource {
  if (model.value === "folder") {
    if (!modelFolder.files?.length)
      throw new Problem("invalid_setting", "choose the model's folder first");
    return Object.fromEntries(
      [...modelFolder.files].map((file) => [file.webkitRelativePath, file]),
    );
  }
  if (model.value !== "name") return model.value;
  const name = modelName.value.trim();
  if (!name) throw new Problem("invalid_setting", "type the model's id or address first");
  // The worker would resolve a relative address against its own.
  return /^\.{0,2}\//.test(name) ? new URL(name, location.href).href : name;
}

async function loadModel(job: Job): Promise<ResultOf<"load">> {
  if (loaded?.gpu === job.gpu) return loaded;
  job.report("Loading the model…");
  const megabytes = (bytes: number): string => formatNumber(bytes / 1e6);
  const result = await job.gpu.request(
    "load",
    { slot: "run", source: modelSource() },
    {
      ...job,
      onEvent: ({ file, done, total }) => {
        if (done === total) job.report("Loading the model…");
        else
          job.report(
            `Downloading ${file}: ${megabytes(done)}${total ? ` of ${megabytes(total)}` : ""} MB`,
            total && done / total,
          );
      },
    },
  );
  if (!offer()) showFieldsFor(result.kind, result.info.target_languages);
  loaded = { ...result, gpu: job.gpu };
  return result;
}

function requireWithinLimits(lines: string[]): void {
  if (lines.length > MAX_LINES || lines.join("").length > MAX_CHARACTERS) {
    const limits = `${formatNumber(MAX_LINES)} lines and ${formatNumber(MAX_CHARACTERS)} characters`;
    throw new Problem(
      "invalid_input",
      `this page takes ${limits} at a time; the command line takes any number`,
    );
  }
}

function inputLines(): string[] {
  const lines = text.value.trimEnd().split("\n");
  if (lines.every((line) => !line.trim()))
    throw new Problem("invalid_input", "type some text, or drop a file");
  requireWithinLimits(lines);
  return lines;
}

/** A text file goes into the text field at once. A recording stays chosen until it is run. */
async function onFileChange(): Promise<void> {
  const messages = new Messages(element("#run-messages"));
  const [file, ...others] = inputFile.files ?? [];
  messages.clear();
  if (!file) return;
  if (others.length > 0)
    messages.add("warning", `only the first file is used, which is ${file.name}`);
  const kind = loaded?.kind ?? offer()?.kind;
  const isRecording = /^(audio|video)\//.test(file.type);
  if (kind === "transcriber" || (!kind && isRecording)) return;
  try {
    if (isRecording)
      throw new Problem(
        "invalid_input",
        `${file.name} is a recording; pick a model that transcribes`,
      );
    const lines = await (await openGpu()).request("readLines", file);
    requireWithinLimits(lines);
    text.value = lines.join("\n");
  } catch (error) {
    messages.addProblem(asProblem(error));
  }
  inputFile.value = "";
}

async function runModel(job: Job, { kind, info }: ResultOf<"load">): Promise<void> {
  if (kind === "transcriber") {
    const file = inputFile.files?.[0];
    if (!file) throw new Problem("invalid_input", "drop a recording first");
    return results.transcribe(job, output, await decodeAudio(file));
  }
  const texts = inputLines();
  if (kind === "embedder") return results.embed(job, output, texts);
  if (kind === "classifier") return results.classify(job, output, texts);
  if (kind === "reranker") {
    if (!query.value.trim())
      throw new Problem("invalid_input", "type a query to rank the lines against");
    return results.rerank(job, output, query.value, texts);
  }
  const options = {
    target_lang: language.value || undefined,
    beam: beam.valueAsNumber || undefined,
  };
  return results.translate(job, output, texts, options, info.encoder_layers > 0);
}

onSubmit("run", async (job) => {
  output.replaceChildren();
  const described = await loadModel(job);
  const started = performance.now();
  job.report("Running… The first run also checks and compiles the shaders.");
  await runModel(job, described);
  return `Done in ${formatNumber((performance.now() - started) / 1000, 2)} s.`;
});

model.append(
  ...CATALOGUE.map((each) => new Option(each.title, each.id)),
  new Option("Another, by its id or address…", "name"),
  new Option("A folder on this computer…", "folder"),
);
for (const field of [model, modelFolder]) field.addEventListener("change", onModelChange);
modelName.addEventListener("input", onModelChange);
inputFile.addEventListener("change", () => void onFileChange());
acceptDrops(element("#run"), inputFile);
onModelChange();
