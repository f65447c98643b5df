// Starts Chromium with WebGPU, and runs the command line for the results to compare with.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";

import { chromium } from "playwright-core";

import { WEB, startServer } from "./server.js";

const SOFTWARE_WEBGPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "wgformer-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** `CHROMIUM` names the program, if it is not `chromium` on the PATH. It has a new profile on disk. */
export async function startBrowser(args = SOFTWARE_WEBGPU) {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launchPersistentContext(temporaryFolder(), {
    executablePath,
    args,
  });
  // A software adapter on a busy machine is slow.
  browser.setDefaultTimeout(1000 * Number(process.env.TEST_TIMEOUT_SECONDS ?? 1200));
  return browser;
}

/** A server and a browser for one file of tests. They close after its last test. */
export async function startServerAndBrowser() {
  const server = await startServer();
  const browser = await startBrowser();
  after(async () => {
    await browser.close();
    server.close();
  });
  return { server, browser };
}

/** Runs the command with `--json` and these lines as its input, and returns what it prints. */
export function wgformer(args, lines = []) {
  const program = process.env.WGFORMER ?? join(WEB, "../target/release/wgformer");
  const input = lines.map((line) => `${line}\n`).join("");
  const options = { input, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 };
  return JSON.parse(execFileSync(program, [...args, "--json"], options));
}

export function cosine(a, b) {
  const dot = (x, y) => x.reduce((sum, value, index) => sum + value * y[index], 0);
  return dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
}

/** Opens a tab of the page, and waits until it has found a GPU or given up. */
export async function openPage(browser, server, tab) {
  const page = await browser.newPage();
  page.on("dialog", (dialog) => dialog.accept());
  await page.goto(`${server.url}/site/#/${tab}`);
  await page.locator("#adapter-name", { hasNotText: "Looking" }).waitFor();
  return page;
}

/** Waits until a form's job has ended, and returns its status and its messages. */
export async function outcome(page, form) {
  await page.locator(`#${form}-form .start:enabled`).waitFor();
  const texts = await page.locator(`#${form}-form .status, #${form}-messages`).allInnerTexts();
  return texts.join("\n").trim();
}

export async function submit(page, form) {
  await page.click(`#${form}-form .start`);
  return outcome(page, form);
}

/** Clicks a button that saves a file, and returns that file's path. */
export async function saveWith(page, selector) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.click(selector)]);
  const path = join(temporaryFolder(), download.suggestedFilename());
  await download.saveAs(path);
  return path;
}

export async function dropFile(page, selector, name, bytes, type = "") {
  const dataTransfer = await page.evaluateHandle(
    ([name, bytes, type]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.from(bytes)], name, { type }));
      return transfer;
    },
    [name, [...Buffer.from(bytes)], type],
  );
  await page.dispatchEvent(selector, "drop", { dataTransfer });
}

/** Picks a model by its address in the Run tab. */
export async function pickModel(page, address) {
  await page.selectOption("#model", "name");
  await page.fill("#model-name", address);
}

/** Whether the page fits a phone's width, with no table cut off. */
export async function fitsPhone(page) {
  await page.setViewportSize({ width: 360, height: 740 });
  return page.evaluate(() =>
    [document.documentElement, ...document.querySelectorAll(".scroll")].every(
      (each) => each.scrollWidth <= each.clientWidth,
    ),
  );
}
