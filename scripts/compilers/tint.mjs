// Compiles WGSL with Tint, Chrome's compiler, on Dawn's back end that needs no GPU.
//
//     node tint.mjs DAWN_FOLDER FILE...
//
// It prints "taken FILE" or "refused FILE" for each, and puts a refusal's messages in FILE.log.

import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [dawnFolder, ...files] = process.argv.slice(2);
const dawn = await import(pathToFileURL(`${dawnFolder}/index.js`));

// Dawn's objects die with this one, so it must not be collected.
globalThis.gpu = dawn.create(["backend=null"]);
const adapter = await gpu.requestAdapter();
const device = await adapter.requestDevice({ requiredFeatures: ["shader-f16", "subgroups"] });

for (const file of files) {
  device.pushErrorScope("validation");
  device.createShaderModule({ code: readFileSync(file, "utf8") });
  const error = await device.popErrorScope();
  if (error) writeFileSync(`${file}.log`, error.message);
  console.log(error ? "refused" : "taken", file);
}

// A live device would keep Node.js running.
device.destroy();
delete globalThis.gpu;
