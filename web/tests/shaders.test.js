// The page's Shaders tab.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import {
  fitsPhone,
  openPage,
  saveWith,
  startServerAndBrowser,
  submit,
  wgformer,
} from "./harness.js";

const { server, browser } = await startServerAndBrowser();

test("an edited shader has its errors at its own lines, and is then ranked and saved", async () => {
  const page = await openPage(browser, server, "shaders");
  await page.selectOption("#operation", "softmax");
  await page.selectOption("#starter", {
    value: await page.getAttribute("#starter [value^=softmax]", "value"),
  });
  await page.fill("#shape", "64x64");
  const original = await page.inputValue("#source");
  const lines = original.trimEnd().split("\n");

  await page.fill("#source", lines.toSpliced(-1, 0, "    let a = misspelt;").join("\n"));
  assert.match(await submit(page, "rank"), new RegExp(`my.wgsl, line ${lines.length}: .*misspelt`));
  assert.equal(await page.innerText("#gutter .failed"), String(lines.length));
  await page.click(`text=Go to line ${lines.length}`);
  const selected = await page.$eval("#source", (it) =>
    it.value.slice(it.selectionStart, it.selectionEnd),
  );
  assert.equal(selected, "    let a = misspelt;");

  await page.fill("#source", original.replace(/(fn main.+\) \{)$/m, "$1 if true { return; }"));
  assert.match(await submit(page, "rank"), /Your shader is not ranked.*is NaN and should be/s);

  await page.fill("#source", original);
  assert.match(await submit(page, "rank"), /^Done/);
  assert.match(await page.innerText("#rankings .own"), /my.wgsl/);
  const saved = await saveWith(page, "#save-results");
  const rows = JSON.parse(readFileSync(saved, "utf8"));
  const [native] = wgformer([
    "bench",
    "--shape",
    "64x64",
    "--shader",
    await saveWith(page, "#save-shader"),
  ]);
  assert.deepEqual(Object.keys(rows[0]), Object.keys(native));
  assert.ok(rows.every((row) => /swiftshader/i.test(row.adapter) && /Chrome/.test(row.driver)));
  assert.match(JSON.stringify(wgformer(["bench", "--show", saved])), /my.wgsl/);
  assert.ok(await fitsPhone(page));
});

test("every variant that the browser can run passes the check", async (t) => {
  const page = await openPage(browser, server, "shaders");
  t.diagnostic(await submit(page, "check"));
  const report = JSON.parse(readFileSync(await saveWith(page, "#save-check"), "utf8"));
  assert.deepEqual(
    report.variants.filter((each) => each.failure),
    [],
  );
  const operations = await page.locator("#operation option").allTextContents();
  const checked = report.variants.filter((each) => each.cases > 0).map((each) => each.operation);
  assert.deepEqual([...new Set(checked)], operations);
  assert.ok(report.complete && (await fitsPhone(page)));
});
