// The package's classes on small seeded models, against the command line.

/* global wg, rejection */

import assert from "node:assert/strict";
import { join } from "node:path";
import { afterEach, before, test } from "node:test";

import { cosine, startServerAndBrowser, wgformer } from "./harness.js";
import { FIXTURES } from "./server.js";

const TEXTS = ["w11 w44 w40", "", "w16 w28 w26 w35 w42 w9 w6"];
const model = (name) => ["--model", join(FIXTURES, name)];

const { server, browser } = await startServerAndBrowser();
const page = await browser.newPage();
before(async () => {
  await page.goto(`${server.url}/blank.html`);
  await page.evaluate(async () => {
    globalThis.wg = await import("/dist/index.js");
    globalThis.rejection = (promise) =>
      promise.then(
        () => "it succeeded",
        (error) => `${error.kind ?? error.name}: ${error.message}`,
      );
  });
});
afterEach(() => server.faults.clear());

test("a translator streams the command's text, greedy and with beams", async () => {
  for (const beam of [1, 3]) {
    const flags = ["--beam", String(beam), "--max-length", "12"];
    const expected = wgformer(["translate", ...model("transformers/t5"), ...flags], TEXTS);
    const { whole, streamed, chunks } = await page.evaluate(
      async ([texts, beam]) => {
        const translator = await wg.Translator.load("/models/transformers/t5");
        const streamed = texts.map(() => "");
        let chunks = 0;
        const onChunk = ({ index, text }) => ((streamed[index] += text), chunks++);
        const whole = await translator.translate(texts, { beam, max_length: 12, onChunk });
        translator.dispose();
        return { whole: whole.map((each) => each.text), streamed, chunks };
      },
      [TEXTS, beam],
    );
    assert.deepEqual(
      whole,
      expected.map((each) => each.text),
    );
    assert.deepEqual(streamed, whole);
    assert.ok(beam > 1 || chunks > TEXTS.length);
  }
});

test("a cancelled call stops at once, and spares the one that shares its batch", async () => {
  const found = await page.evaluate(async ([text]) => {
    const translator = await wg.Translator.load("/models/transformers/t5");
    const options = { min_length: 30, max_length: 30 };
    const [alone] = await translator.translate([text], options);
    const controller = new AbortController();
    let chunks = 0;
    const onChunk = () => (chunks++, controller.abort());
    const cancelled = translator.translate([text], {
      ...options,
      onChunk,
      signal: controller.signal,
    });
    const other = translator.translate([text], options);
    translator.dispose();
    return {
      cancelled: await rejection(cancelled),
      isSame: (await other)[0].text === alone.text,
      chunks,
      later: await rejection(translator.translate([text])),
    };
  }, TEXTS);
  assert.match(found.cancelled, /^AbortError/);
  assert.ok(found.isSame && found.chunks < 3, JSON.stringify(found));
  assert.match(found.later, /disposed/);
});

test("an embedder with Dense modules, a reranker and a classifier give the command's numbers", async () => {
  const found = await page.evaluate(async (texts) => {
    const [embedder, reranker, classifier] = await Promise.all(
      ["dense", "reranker", "bert_classifier"].map((name) => wg.load(`/models/heads/${name}`)),
    );
    return {
      kinds: [embedder.kind, reranker.kind, classifier.kind],
      vectors: (await embedder.embed(texts)).map((each) => [...each.vector]),
      ranked: await reranker.rerank("w25", texts),
      labels: await classifier.classify(texts),
      pair: await classifier.classifyPairs([[texts[0], texts[2]]]),
    };
  }, TEXTS);
  assert.deepEqual(found.kinds, ["embedder", "reranker", "classifier"]);
  wgformer(["embed", ...model("heads/dense")], TEXTS).forEach((vector, index) => {
    assert.ok(cosine(vector, found.vectors[index]) > 0.99999);
  });
  const classify = ["classify", ...model("heads/bert_classifier")];
  for (const [ours, expected, key] of [
    [
      found.ranked,
      wgformer(["rerank", ...model("heads/reranker"), "--query", "w25"], TEXTS),
      "index",
    ],
    [found.labels, wgformer(classify, TEXTS), "label"],
    [found.pair, wgformer([...classify, "--pairs"], [`${TEXTS[0]}\t${TEXTS[2]}`]), "label"],
  ]) {
    assert.deepEqual(
      ours.map((each) => each[key]),
      expected.map((each) => each[key]),
    );
    assert.ok(ours.every((each, index) => Math.abs(each.score - expected[index].score) < 1e-4));
  }
});

test("a transcriber gives the command's segments", async () => {
  const recording = join(FIXTURES, "whisper/recording.wav");
  const [expected] = wgformer([
    "transcribe",
    ...model("whisper/model"),
    "--no-speech-threshold",
    "1",
    recording,
  ]);
  const { transcript, heard } = await page.evaluate(async () => {
    const file = new File([await (await fetch("/models/whisper/recording.wav")).blob()], "a.wav");
    const transcriber = await wg.Transcriber.load("/models/whisper/model");
    const heard = [];
    const options = { no_speech_threshold: 1, onSegment: (segment) => heard.push(segment) };
    return { transcript: await transcriber.transcribe(await wg.decodeAudio(file), options), heard };
  });
  assert.deepEqual(transcript.segments, expected.segments);
  assert.deepEqual(heard, expected.segments);
  assert.match(transcript.srt, /^1\n00:00:00,100 --> /);
});

test("a hub id downloads once, with progress, and then loads offline", async () => {
  const load = () =>
    page.evaluate(async () => {
      const downloads = [];
      const options = { hub: "/hub", onProgress: (download) => downloads.push(download) };
      const embedder = await wg.Embedder.load("heads/subfolder", options);
      return { downloads, vector: [...(await embedder.embed(["w5"]))[0].vector] };
    });
  const first = await load();
  const weights = first.downloads.findLast((each) => each.file.endsWith("model.safetensors"));
  assert.ok(weights.done > 0 && weights.done === weights.total);
  assert.ok(!server.requests.some((request) => request.includes("expected.json")));

  server.requests.length = 0;
  assert.deepEqual(await load(), { downloads: [], vector: first.vector });
  assert.deepEqual(server.requests, ["GET /hub/api/models/heads/subfolder/revision/main"]);
  server.faults.set("revision/main", (response) => response.writeHead(429).end());
  assert.deepEqual((await load()).vector, first.vector);
  // A new commit whose download fails leaves the old one usable.
  const listing = JSON.stringify({ sha: "new", siblings: [{ rfilename: "modules.json" }] });
  server.faults.set("revision/main", (response) => response.end(listing));
  await assert.rejects(load());
  server.faults.clear();
  server.faults.set("", (response) => response.destroy());
  assert.deepEqual((await load()).vector, first.vector);
  await page.evaluate(() => wg.clearCache());
  await assert.rejects(load(), /cannot fetch/);
});

test("a file that has changed at its address is downloaded again", async () => {
  const load = () => page.evaluate(() => rejection(wg.load("/models/transformers/bert/")));
  server.faults.set("modules.json", (response) => response.writeHead(403).end());
  assert.equal(await load(), "it succeeded");
  server.faults.set("model.safetensors", (response) =>
    response.setHeader("ETag", '"new"').end("cut"),
  );
  assert.match(await load(), /^corrupt: .*bert\/model\.safetensors/);
  server.faults.clear();
  assert.equal(await load(), "it succeeded");
});

test("each wrong source or option has an error that names it", async () => {
  server.faults.set("private/revision/main", (response) => response.writeHead(401).end());
  server.faults.set("gpt2/model.safetensors", (response) => {
    response.writeHead(200, { "Content-Length": 1000 }).write("x", () => response.destroy());
  });
  server.faults.set("bart/model.safetensors", (response) => response.writeHead(404).end());
  const found = await page.evaluate(async () => {
    const embedder = await wg.Embedder.load("/models/heads/dense");
    const small = await wg.Device.open({ max_memory: 1000 });
    const attempts = [
      () => wg.load("t5-small"),
      () => wg.load("heads/lost", { hub: "/hub" }),
      () => wg.load("heads/private", { hub: "/hub" }),
      () => wg.load("/models/transformers/gpt2"),
      () => wg.load("/models/transformers/bart"),
      () => wg.load([new File(["PK"], "model.zip")]),
      () => wg.load({ "config.json": new Blob(["{"]) }),
      () => wg.Translator.load("/models/heads/reranker"),
      () => wg.load("/models/heads/dense", { device: small }),
      () => embedder.embed(["w5"], { batchTokens: 5 }),
      () => embedder.embed("w5"),
    ];
    const results = [];
    for (const attempt of attempts) results.push(await rejection(attempt()));
    return results;
  });
  [
    /^not_found: .*with its owner/,
    /^not_found: the hub has no model heads\/lost/,
    /^permission_denied: /,
    /^network: the download of model.safetensors broke off/,
    /^unsupported: .*no model.safetensors/,
    /^not_found: .*unpacked/,
    /^corrupt: .*config.json/,
    /^unsupported: .*reranker/,
    /^out_of_memory: .*`max_memory`/,
    /^invalid_setting: .*unknown field `batchTokens`/,
    /^TypeError: .*array of strings/,
  ].forEach((pattern, index) => assert.match(found[index], pattern));
});
