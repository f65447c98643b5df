/** The Shaders tab: ranking variants with the user's own among them, and checking them all. */

import type { CheckReport, RankedTable, Starter } from "wgformer/unstable-lab";

import { openGpu } from "./device.js";
import { button, element, find, save } from "./dom.js";
import { goToLine, markLine, setShaderText, shaderText } from "./editor.js";
import { Problem } from "./gpu.js";
import { onSubmit } from "./job.js";
import { checkTables, rankingCard } from "./lab_tables.js";
import { Messages, asProblem } from "./messages.js";

const OWN_NAME = "my.wgsl";

const operation = find("#operation", HTMLSelectElement);
const starter = find("#starter", HTMLSelectElement);
const saveResults = find("#save-results", HTMLButtonElement);
const saveCheck = find("#save-check", HTMLButtonElement);

let starters: Starter[] = [];
/** The user's edits, by the name of the starter that each began as. */
const drafts = new Map<string, string>();
let tables: RankedTable[] = [];
let report: CheckReport | undefined;

function showStarter(): void {
  const chosen = starters.find((each) => each.name === starter.value);
  element("#editor-field").hidden = element("#save-shader").hidden = !chosen;
  setShaderText(drafts.get(starter.value) ?? chosen?.text ?? "");
}

async function listStarters(): Promise<void> {
  starters = await (await openGpu()).request("starters", operation.value);
  const titleOf = ({ variant, shader, needs }: Starter): string =>
    `${variant}: ${shader}${needs.length > 0 ? `, with ${needs.join(" and ")}` : ""}`;
  starter.replaceChildren(
    new Option("No shader of my own", ""),
    ...starters.map((each) => new Option(titleOf(each), each.name)),
  );
  showStarter();
}

async function listOperations(): Promise<void> {
  // Without a GPU, the top of the page already says what to do.
  const gpu = await openGpu().catch(() => undefined);
  if (!gpu || operation.length > 0) return;
  const names = await gpu.request("operations", undefined);
  operation.replaceChildren(
    ...names.map((name) => new Option(name, name, false, name === "matmul")),
  );
  await listStarters();
}

function showFailure(error: unknown): void {
  new Messages(element("#rank-messages")).addProblem(asProblem(error));
}

onSubmit("rank", async (job) => {
  await listOperations();
  const shape = find("#shape", HTMLInputElement).value.trim();
  const options = {
    operation: operation.value,
    shapes: shape ? [shape] : [],
    shaders: starter.value ? [{ name: OWN_NAME, text: shaderText() }] : [],
  };
  tables = [];
  saveResults.disabled = true;
  element("#rankings").replaceChildren();
  const onEvent = (event: string | RankedTable): void => {
    if (typeof event === "string") return job.report(`Now ${event}…`);
    tables.push(event);
    saveResults.disabled = false;
    element("#rankings").replaceChildren(...tables.map((each) => rankingCard(each, OWN_NAME)));
  };
  try {
    await job.gpu.request("rank", options, { ...job, onEvent });
  } catch (error) {
    const problem = asProblem(error);
    if (!problem.message.startsWith(OWN_NAME)) throw problem;
    const card = job.messages.addProblem(problem, "Your shader is not ranked");
    const { line } = problem;
    if (line) {
      markLine(line);
      card.append(button(`Go to line ${line}`, () => goToLine(line)));
    }
    return "";
  }
  return "Done.";
});

onSubmit("check", async (job) => {
  const onEvent = (status: string): void => job.report(`Now ${status}…`);
  report = await job.gpu.request("check", undefined, { ...job, onEvent });
  saveCheck.disabled = false;
  element("#check-results").replaceChildren(...checkTables(report));
  if (!report.complete)
    throw new Problem(
      "device_lost",
      "it was lost during the check, so later variants were not tried",
    );
  return `${report.passed} passed, ${report.failed} failed.`;
});

operation.addEventListener("change", () => void listStarters().catch(showFailure));
starter.addEventListener("change", showStarter);
element("#source").addEventListener("input", () => drafts.set(starter.value, shaderText()));
element("#save-shader").addEventListener("click", () => {
  save(OWN_NAME, shaderText());
});
saveResults.addEventListener("click", () =>
  save(
    "bench.json",
    JSON.stringify(
      tables.flatMap((each) => each.rows),
      null,
      2,
    ),
  ),
);
saveCheck.addEventListener("click", () => save("check.json", JSON.stringify(report, null, 2)));
addEventListener("beforeunload", (event) => {
  if (drafts.size > 0) event.preventDefault();
});
saveResults.disabled = saveCheck.disabled = true;
listOperations().catch(showFailure);
