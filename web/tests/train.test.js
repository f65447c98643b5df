// The page's Train tab.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";

import { unzipSync } from "fflate";

import {
  dropFile,
  fitsPhone,
  openPage,
  outcome,
  saveWith,
  startServerAndBrowser,
  submit,
  wgformer,
} from "./harness.js";

const { server, browser } = await startServerAndBrowser();

/** Downloads and unpacks the model, and requires the command to answer as the page does. */
async function compareWithCommand(page, texts) {
  const archive = await saveWith(page, "#download-model");
  const folder = join(dirname(archive), "my-model");
  mkdirSync(folder);
  for (const [name, bytes] of Object.entries(unzipSync(readFileSync(archive)))) {
    if (!name.endsWith("/")) writeFileSync(join(dirname(archive), name), bytes);
  }
  const answers = wgformer(["translate", "--model", folder], texts).map((each) => each.text);
  for (const [index, text] of texts.entries()) {
    await page.fill("#try-text", text);
    await submit(page, "try");
    assert.equal(await page.textContent("#try-output"), answers[index]);
  }
  return answers;
}

test("the built-in task is learned, and its download answers the same on the command line", async (t) => {
  const page = await openPage(browser, server, "train");
  const status = await submit(page, "train");
  assert.match(status, /^Finished after/);
  const exact = (await page.innerText("#train-headlines")).match(/([\d.]+)%\s+of 200 unseen/)[1];
  t.diagnostic(`${exact}% of unseen inputs are right. ${status.split("\n")[0]}`);
  assert.ok(Number(exact) >= 90, exact);
  assert.ok((await page.getAttribute(".plot .training polyline", "points")).split(" ").length > 10);
  assert.match(await page.innerText("#samples"), /Model\s+\d{4}-\d\d-\d\d/);

  const texts = [
    "3 March 2021",
    "July 20, 1969",
    "31 December 1999",
    "May 5, 2040",
    "9 November 1989",
  ];
  const answers = await compareWithCommand(page, texts);
  assert.ok(
    answers.every((answer) => /^\d{4}-\d\d-\d\d$/.test(answer)),
    String(answers),
  );
  assert.equal(await page.locator("#try-attention .heat-map").count(), 1);
  assert.ok(await fitsPhone(page));
});

test("a spreadsheet's CSV trains until it is stopped, and the model outlives a restart", async () => {
  const page = await openPage(browser, server, "train");
  await dropFile(page, "#train", "pairs.xlsx", "PK\x03\x04 and more");
  assert.match(await submit(page, "train"), /pairs.xlsx: it is a workbook/);

  const rows = Array.from({ length: 60 }, (_, index) => `"<b>${index}; é";${index + 1}\u00a0€\r\n`);
  await dropFile(
    page,
    "#train",
    "pairs.csv",
    `\ufeffsource;target\r\n${rows.join("")}only one;\r\n`,
  );
  await page.selectOption("#tokenizer", "chars");
  await page.fill("#steps", "100000");
  await page.click("#train-form .start");
  await page.locator("#train-headlines:has-text('of 100,000'), #train-messages .problem").waitFor();
  await page.click("#train-form .stop:enabled", { timeout: 60_000 });
  const said = await outcome(page, "train");
  assert.match(said, /^Stopped after \d+ steps/);
  assert.match(said, /dropped 1 of 61 pairs/);
  assert.ok(said.includes('"<b>0; é"'), said);

  await page.click("#adapter-name");
  await page.click("#device-form >> text=Restart the GPU");
  await compareWithCommand(page, ["<b>7; é"]);
});
