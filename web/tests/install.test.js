// The package as `npm pack` makes it, in a new Vite project.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { build, createServer, preview } from "vite";

import { cosine, startBrowser, temporaryFolder, wgformer } from "./harness.js";
import { FIXTURES, WEB } from "./server.js";

test("the README's example type-checks and embeds a text, built and in Vite's dev server", async (t) => {
  const root = temporaryFolder();
  const run = (program, args, cwd = root) => execFileSync(program, args, { cwd, encoding: "utf8" });
  const [packed] = JSON.parse(run("npm", ["pack", "--json", "--pack-destination", root], WEB));
  t.diagnostic(`the package has ${packed.size} bytes, gzipped`);
  assert.ok(packed.size <= 2_500_000, `the package has ${packed.size} bytes`);

  const example = readFileSync(join(WEB, "README.md"), "utf8").match(/```ts\n(.+?)```/s)[1];
  assert.ok(example.trim().split("\n").length <= 10);
  writeFileSync(join(root, "main.ts"), example.replace(/"sentence-transformers.*?"/, '"/model"'));
  writeFileSync(join(root, "index.html"), '<script type="module" src="/main.ts"></script>');
  writeFileSync(join(root, "package.json"), '{"type": "module"}');
  cpSync(join(FIXTURES, "heads/dense"), join(root, "public/model"), { recursive: true });
  run("npm", ["install", "--offline", `./${packed.filename}`]);
  const flags = "--noEmit --strict --target es2022 --module esnext --moduleResolution bundler";
  run(join(WEB, "node_modules/.bin/tsc"), [...flags.split(" "), "main.ts"]);

  const [expected] = wgformer(["embed", "--model", join(root, "public/model")], ["A dog runs."]);
  const address = { host: "127.0.0.1", port: 0 };
  const config = { root, configFile: false, logLevel: "error", server: address, preview: address };
  await build(config);
  const browser = await startBrowser();
  t.after(() => browser.close());
  for (const server of [await preview(config), await (await createServer(config)).listen()]) {
    t.after(() => server.close());
    const page = await browser.newPage();
    const logged = new Promise((resolve, reject) => {
      page.on("console", (message) => message.type() === "log" && resolve(message.args()[0]));
      page.on("pageerror", reject);
    });
    await page.goto(server.resolvedUrls.local[0]);
    const vector = await (await logged).evaluate((vector) => [...vector]);
    assert.ok(cosine(vector, expected) > 0.99999);
  }
});
