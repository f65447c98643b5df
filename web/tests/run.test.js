// The page's Run tab, and what the page says when something is missing or breaks.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import {
  dropFile,
  fitsPhone,
  openPage,
  outcome,
  pickModel,
  saveWith,
  startBrowser,
  startServerAndBrowser,
  submit,
  wgformer,
} from "./harness.js";
import { FIXTURES } from "./server.js";

const MARKUP = '<img src=x onerror="document.title=1"> w7 secret';

const { server, browser } = await startServerAndBrowser();

test("it translates by keyboard alone, shows the attention, and keeps text as text and at home", async () => {
  const lines = ["w11 w44 w40", MARKUP];
  const expected = wgformer(["translate", "--model", join(FIXTURES, "transformers/t5")], lines);
  const page = await openPage(browser, server, "train");
  const addresses = [];
  page.on("request", (request) => addresses.push(request.url()));
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("Tab", "ArrowLeft", "Tab", "Tab", "End", "ArrowUp", "Tab");
  await page.keyboard.type("/models/transformers/t5");
  await press("Tab", "Control+A");
  await page.keyboard.type(lines.join("\n"));
  await press("Control+Enter");
  assert.match(await outcome(page, "run"), /^Done in/);

  const texts = expected.map((each) => each.text);
  assert.deepEqual(await page.locator("#run-results .output").allTextContents(), texts);
  assert.equal(await page.evaluate(() => document.activeElement.id), "text");
  assert.ok(
    (await page.locator(".heat-map text").allTextContents()).some((text) => text.includes("w44")),
  );
  assert.ok((await page.locator(".heat-map rect").count()) > 4);
  assert.equal(await page.locator("img").count(), 0);
  assert.ok((await page.innerText("#run-results")).includes(MARKUP));
  assert.ok(addresses.length > 0 && addresses.every((address) => address.startsWith(server.url)));
  assert.ok(
    server.requests.every((request) => request.startsWith("GET ") && !request.includes("secret")),
  );
  assert.equal(
    readFileSync(await saveWith(page, "text=Save as text"), "utf8"),
    `${texts.join("\n")}\n`,
  );
  assert.ok(await fitsPhone(page));
});

test("it embeds a file as Windows saves it, with a model from a folder", async () => {
  const page = await openPage(browser, server, "run");
  await page.selectOption("#model", "folder");
  await page.setInputFiles("#model-folder", join(FIXTURES, "heads/dense"));
  await dropFile(page, "#text", "lines.txt", Buffer.from("\ufeffw5 w6\r\nw7\r\n", "utf16le"));
  await page.waitForFunction(() => document.querySelector("#text").value === "w5 w6\nw7");
  assert.match(await submit(page, "run"), /^Done in/);
  const saved = JSON.parse(readFileSync(await saveWith(page, "text=Save as JSON"), "utf8"));
  const expected = wgformer(
    ["embed", "--model", join(FIXTURES, "heads/dense")],
    ["w5 w6", "w7"],
  ).flat();
  assert.equal(saved.flat().length, expected.length);
  assert.ok(saved.flat().every((value, index) => Math.abs(value - expected[index]) < 1e-4));
});

test("it classifies, reranks and transcribes, and names a wrong file", async () => {
  const page = await openPage(browser, server, "run");
  await page.fill("#text", "w11 w44\nw25");
  await pickModel(page, "/models/heads/bert_classifier");
  await submit(page, "run");
  const labels = wgformer(
    ["classify", "--model", join(FIXTURES, "heads/bert_classifier")],
    ["w11 w44", "w25"],
  );
  assert.deepEqual(
    await page.locator("td.output").allTextContents(),
    labels.map((each) => each.label),
  );
  await dropFile(page, "#run", "report.docx", "PK\x03\x04 and more");
  assert.match(
    await page.innerText("#run-messages .problem"),
    /report.docx: it is a workbook, a document/,
  );
  assert.equal(await page.inputValue("#text"), "w11 w44\nw25");

  await pickModel(page, "/models/heads/reranker");
  assert.match(await submit(page, "run"), /Type a query/);
  await page.fill("#query", "w25");
  await submit(page, "run");
  assert.equal(await page.locator("#run-results tbody tr").count(), 2);
  assert.ok(await fitsPhone(page));

  await pickModel(page, "/models/whisper/model");
  assert.match(await submit(page, "run"), /Drop a recording/);
  await dropFile(page, "#run", "notes.mp3", "These are notes.", "audio/mpeg");
  assert.match(await submit(page, "run"), /notes.mp3: this browser cannot decode it/);
  await dropFile(
    page,
    "#run",
    "talk.wav",
    readFileSync(join(FIXTURES, "whisper/recording.wav")),
    "audio/wav",
  );
  assert.match(await submit(page, "run"), /^Done in/);
  assert.match(readFileSync(await saveWith(page, "text=Save as WebVTT"), "utf8"), /^WEBVTT/);
});

test("it says what to do about a lost device and too little memory, and recovers", async () => {
  const page = await openPage(browser, server, "run");
  await pickModel(page, "/models/transformers/t5");
  await page.fill("#text", "w11 w44 w40");
  await submit(page, "run");
  const output = await page.innerText("#run-results .output");
  await page.workers()[0].evaluate(() => {
    const create = globalThis.GPUDevice.prototype.createCommandEncoder;
    globalThis.GPUDevice.prototype.createCommandEncoder = function (...args) {
      this.destroy();
      return create.apply(this, args);
    };
  });
  assert.match(await submit(page, "run"), /The GPU was lost/);
  await page.click("#run-messages >> text='Restart the GPU'");
  assert.match(await submit(page, "run"), /^Done in/);
  assert.equal(await page.innerText("#run-results .output"), output);

  // A browser reports a failed allocation only later, through an error scope.
  await page.workers()[0].evaluate(() => {
    const { prototype } = globalThis.GPUDevice;
    const { createBuffer, pushErrorScope, popErrorScope } = prototype;
    const filters = [];
    let hasFailed = false;
    prototype.createBuffer = function (description) {
      hasFailed = true;
      return createBuffer.call(this, { ...description, usage: 0, mappedAtCreation: false });
    };
    prototype.pushErrorScope = function (filter) {
      filters.push(filter);
      return pushErrorScope.call(this, filter);
    };
    prototype.popErrorScope = function () {
      const popped = popErrorScope.call(this);
      if (filters.pop() !== "out-of-memory" || !hasFailed) return popped;
      return Promise.resolve(new globalThis.GPUOutOfMemoryError("no room"));
    };
  });
  await pickModel(page, "/models/transformers/bart");
  assert.match(await submit(page, "run"), /There is too little memory.*refused an allocation/s);

  await page.click("#adapter-name");
  await page.fill("#max-memory", "1");
  await page.press("#max-memory", "Enter");
  await page.click("#train-tab");
  assert.match(await submit(page, "train"), /There is too little memory.*the memory limit/s);
});

test("it says what to do without WebGPU, or without an adapter", async (t) => {
  const plain = await startBrowser(["--disable-gpu"]);
  t.after(() => plain.close());
  const page = await openPage(plain, server, "run");
  assert.match(
    await page.innerText("#device-messages"),
    /WebGPU is not available.*No GPU adapter/s,
  );
  assert.match(await submit(page, "run"), /WebGPU is not available/);

  await page.goto(`${server.url}/blank.html`);
  const message = await page.evaluate(async () => {
    delete Navigator.prototype.gpu;
    return (await import("/dist/index.js")).Device.open().catch((error) => error.message);
  });
  assert.match(message, /this browser has no WebGPU/);
});
