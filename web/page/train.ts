/** The Train tab: starting a run, and trying and downloading its model. */

import { zipSync } from "fflate";
import type { Pair, Preset, TrainOptions, TrainedModel, TrainingData } from "wgformer";

import { attentionCard } from "./attention.js";
import { datesTask } from "./dates.js";
import { acceptDrops, element, find, formatNumber, save } from "./dom.js";
import { type Gpu, Problem } from "./gpu.js";
import { type Job, onSubmit } from "./job.js";
import { OUTPUT_CUT_OFF, warnOfLosses } from "./results.js";
import { TrainDisplay } from "./train_display.js";

const task = find("#task", HTMLSelectElement);
const corpusFile = find("#corpus-file", HTMLInputElement);
const tryText = find("#try-text", HTMLInputElement);

/** The page keeps the files, so that they outlive the worker. `gpu` is the worker that has loaded them. */
let trained: { files: TrainedModel["files"]; gpu?: Gpu } | undefined;
/** Whether leaving the page would lose a run or its model. */
let isTraining = false;
let isSaved = true;

interface Task {
  train: TrainingData;
  test?: Pair[];
  options: TrainOptions;
}

function taskOfFile(job: Job): Task {
  const [file, ...others] = corpusFile.files ?? [];
  if (!file) throw new Problem("invalid_input", "drop a file of pairs first");
  if (others.length > 0)
    job.onMessage("warning", `only the first file is used, which is ${file.name}`);
  const source = find("#source-column", HTMLInputElement).value.trim();
  const target = find("#target-column", HTMLInputElement).value.trim();
  if (!source !== !target) throw new Problem("invalid_setting", "name both columns, or neither");
  const tokenizer = find("#tokenizer", HTMLSelectElement).value as TrainOptions["source_tokenizer"];
  const options: TrainOptions = {
    preset: (find("#preset", HTMLSelectElement).value as Preset | "") || undefined,
    columns: source ? [source, target] : undefined,
    source_tokenizer: tokenizer,
    target_tokenizer: tokenizer,
  };
  return { train: file, options };
}

async function loadTrained({ gpu }: Job): Promise<void> {
  if (!trained || trained.gpu === gpu) return;
  await gpu.request("load", { slot: "trained", source: trained.files });
  trained.gpu = gpu;
}

async function showExactMatches(job: Job, display: TrainDisplay, test: Pair[]): Promise<void> {
  job.report("Testing on inputs that it has never seen…");
  await loadTrained(job);
  const texts = test.map(([source]) => source);
  const outputs = await job.gpu.request("translate", { slot: "trained", texts, options: {} });
  const right = test.filter(([, target], index) => outputs[index]?.text === target).length;
  display.setHeadline(
    "Exactly right",
    `${formatNumber((100 * right) / test.length, 1)}%`,
    `of ${test.length} unseen inputs`,
  );
  display.draw();
}

onSubmit("train", async (job) => {
  const { train, test, options }: Task = task.value === "dates" ? datesTask() : taskOfFile(job);
  options.max_steps = find("#steps", HTMLInputElement).valueAsNumber || options.max_steps;
  if (!isSaved && !confirm("The model that you trained has not been downloaded. Replace it?"))
    return "";
  const display = new TrainDisplay(job);
  isTraining = true;
  const { summary, files } = await job.gpu
    .request("train", { data: train, options }, { ...job, onEvent: display.onEvent })
    .finally(() => {
      isTraining = false;
      // After a run that failed, the model of the one before is still on offer.
      element("#trained").hidden = !trained;
    });
  if (!("model.safetensors" in files)) return "Stopped before the first step.";

  trained = { files };
  isSaved = false;
  tryText.value = test?.[0]?.[0] ?? display.firstSource;
  for (const id of ["#try-output", "#try-attention", "#try-messages"])
    element(id).replaceChildren();
  element("#trained").hidden = false;
  display.draw();
  if (test) await showExactMatches(job, display, test);
  const ending = { finished: "Finished", stopped_early: "Stopped early", interrupted: "Stopped" }[
    summary.ending
  ];
  const best =
    summary.kept_step === summary.steps
      ? ""
      : ` The model is that of step ${formatNumber(summary.kept_step)}, which validated best.`;
  return `${ending} after ${formatNumber(summary.steps)} steps, in ${formatNumber(summary.seconds)} s.${best}`;
});

onSubmit("try", async (job) => {
  const text = tryText.value;
  const output = element("#try-output");
  output.replaceChildren();
  await loadTrained(job);
  const request = { slot: "trained" as const, options: {} };
  const translations = await job.gpu.request(
    "translate",
    { ...request, texts: [text] },
    { ...job, onEvent: (chunk) => output.append(chunk.text) },
  );
  warnOfLosses(job, translations, OUTPUT_CUT_OFF);
  const [translation] = translations;
  const map =
    !!translation?.token_ids.length &&
    (await job.gpu.request("attention", { ...request, text, translation }));
  element("#try-attention").replaceChildren(...(map ? [attentionCard(map)] : []));
  return "Done.";
});

element("#download-model").addEventListener("click", () => {
  if (!trained) return;
  // Weights do not compress, so the archive only stores them, which is quick.
  save("my-model.zip", zipSync({ "my-model": trained.files }, { level: 0 }));
  isSaved = true;
});

function showFields(): void {
  element("#corpus-fields").hidden = task.value !== "file";
}

task.addEventListener("change", showFields);
corpusFile.addEventListener("change", () => {
  task.value = "file";
  showFields();
});
acceptDrops(element("#train"), corpusFile);
addEventListener("beforeunload", (event) => {
  if (isTraining || !isSaved) event.preventDefault();
});
showFields();
