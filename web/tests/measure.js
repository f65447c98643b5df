// Measures the page and the package on real models, in headless Chromium. Too long for CI.
//
//     node web/tests/measure.js --sentences FILE --t5 FOLDER --minilm FOLDER [--onnx FOLDER]
//
// The folders hold google-t5/t5-small, sentence-transformers/all-MiniLM-L6-v2 and, for the comparison
// with transformers.js, Xenova/all-MiniLM-L6-v2. It prints one line for each check, and fails if any
// misses its target.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";

import {
  cosine,
  openPage,
  outcome,
  pickModel,
  saveWith,
  startBrowser,
  submit,
  wgformer,
} from "./harness.js";
import { WEB, startServer } from "./server.js";

const path = { type: "string" };
const { values } = parseArgs({ options: { sentences: path, t5: path, minilm: path, onnx: path } });
const sentences = readFileSync(values.sentences, "utf8").split("\n");
const peer = join(WEB, "../benches/peers/browser/node_modules");
const server = await startServer({ ...values, peer });
const browser = await startBrowser();

function report(isMet, found) {
  console.log(isMet ? "ok  " : "MISS", found);
  if (!isMet) process.exitCode = 1;
}

function median(numbers) {
  return numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
}

/** Switches tabs while a job runs. The browser's Event Timing measures from each click to its frame. */
async function timeClicks(page, form, name) {
  await page.evaluate(() => {
    const clicks = (globalThis.clicks = []);
    new PerformanceObserver((list) => {
      for (const { name, startTime, processingEnd, duration } of list.getEntries()) {
        if (name === "click") clicks.push({ handled: processingEnd - startTime, drawn: duration });
      }
    }).observe({ type: "event", durationThreshold: 16 });
  });
  let count = 0;
  for (; count < 30 && (await page.isDisabled(`#${form}-form .start`)); count++) {
    const { x, y } = await page.locator(count % 2 ? `#${form}-tab` : "#shaders-tab").boundingBox();
    await page.mouse.click(x + 20, y + 10);
    await page.waitForTimeout(250);
  }
  await page.waitForTimeout(2000);
  const clicks = await page.evaluate(() => globalThis.clicks);
  const slowest = (key) => Math.max(16, ...clicks.map((click) => Math.round(click[key])));
  const found = `handled within ${slowest("handled")} ms, and drawn within ${slowest("drawn")} ms`;
  report(count >= 10 && slowest("drawn") <= 100, `${count} clicks while it ${name}: ${found}`);
  await page.click(`#${form}-tab`);
}

async function translating() {
  const lines = sentences.slice(0, 8).map((line) => `translate English to German: ${line}`);
  const expected = wgformer(["translate", "--model", values.t5, "--beam", "1"], lines);
  const page = await openPage(browser, server, "run");
  await pickModel(page, "/t5");
  await page.fill("#text", lines.join("\n"));
  await page.click("#run-form .start");
  await page.locator("#run-results .output:not(:empty), #run-messages .problem").first().waitFor();
  await timeClicks(page, "run", "translates");
  const status = await outcome(page, "run");
  const texts = await page.locator("#run-results .output").allTextContents();
  const same = texts.filter((text, index) => text === expected[index].text).length;
  report(
    same === lines.length,
    `t5-small: the command's text on ${same} of ${lines.length} lines. ${status}`,
  );
  await page.close();
}

async function embedding() {
  const lines = [...sentences.slice(0, 8), "", "你好，世界", "🙂 ok"];
  const expected = wgformer(["embed", "--model", values.minilm], lines);
  const page = await openPage(browser, server, "run");
  await pickModel(page, "/minilm");
  await page.fill("#text", lines.join("\n"));
  await submit(page, "run");
  const vectors = JSON.parse(readFileSync(await saveWith(page, "text=Save as JSON"), "utf8"));
  const least = Math.min(...expected.map((vector, index) => cosine(vector, vectors[index])));
  report(
    least >= 0.99999,
    `MiniLM: a cosine of ${least.toFixed(7)} or more on ${lines.length} lines`,
  );
  await page.close();
}

async function training() {
  const page = await openPage(browser, server, "train");
  await page.click("#train-form .start");
  await page.locator("#train-headlines:has-text('latest')").waitFor();
  await timeClicks(page, "train", "trains");
  await page.click("#train-form .stop");
  await page.close();
}

/** After a warm-up, the two take turns on the same lines, each as one batch in f32. */
async function besideTransformersJs() {
  const page = await browser.newPage();
  await page.goto(`${server.url}/blank.html`);
  const lines = sentences.slice(0, 16);
  const [ours, theirs] = await page.evaluate(async (lines) => {
    const embedder = await (await import("/dist/index.js")).Embedder.load("/minilm");
    const { env, pipeline } = await import("/peer/@huggingface/transformers/dist/transformers.js");
    Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, localModelPath: "/" });
    const files = "/peer/onnxruntime-web/dist/ort-wasm-simd-threaded.asyncify";
    env.backends.onnx.wasm.wasmPaths = { mjs: `${files}.mjs`, wasm: `${files}.wasm` };
    const extract = await pipeline("feature-extraction", "onnx", {
      device: "webgpu",
      dtype: "fp32",
    });
    const sides = [
      async () => (await embedder.embed(lines)).map((each) => [...each.vector]),
      async () => (await extract(lines, { pooling: "mean", normalize: true })).tolist(),
    ];
    const results = sides.map(() => ({ seconds: [] }));
    for (let round = 0; round < 4; round++) {
      for (const [index, embed] of sides.entries()) {
        const started = performance.now();
        results[index].vectors = await embed();
        if (round > 0) results[index].seconds.push((performance.now() - started) / 1000);
      }
    }
    return results;
  }, lines);
  const least = Math.min(
    ...ours.vectors.map((vector, index) => cosine(vector, theirs.vectors[index])),
  );
  const [ourRate, theirRate] = [ours, theirs].map((side) => lines.length / median(side.seconds));
  const rates = `${ourRate.toFixed(2)} lines/s against ${theirRate.toFixed(2)} in transformers.js`;
  report(
    ourRate > theirRate && least > 0.9999,
    `MiniLM: ${rates}; a cosine of ${least.toFixed(6)}`,
  );
}

try {
  if (values.t5) await translating();
  if (values.minilm) await embedding();
  await training();
  if (values.onnx) await besideTransformersJs();
} finally {
  await browser.close();
  server.close();
}
