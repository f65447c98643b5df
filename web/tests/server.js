// Serves the page, the package and the test models on the loopback address, with a mock of the hub.

import { readFile, readdir } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const WEB = fileURLToPath(new URL("..", import.meta.url));
export const FIXTURES = join(WEB, "../tests/fixtures");

const COMMIT = "0123456789abcdef0123456789abcdef01234567";
const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".css": "text/css",
  ".wasm": "application/wasm",
};

/**
 * `folders` maps further first segments of a path to folders. The hub is at `/hub`, and its ids are
 * paths in the fixtures. `faults` maps the end of a path to a function that answers in its place.
 */
export async function startServer(folders = {}) {
  const roots = { site: join(WEB, "site"), dist: join(WEB, "dist"), models: FIXTURES, ...folders };
  const requests = [];
  const faults = new Map();

  async function contentsOf(path) {
    if (path === "/blank.html") return "<!doctype html><title>Blank</title>";
    const id = path.match(/^\/hub\/api\/models\/(.+)\/revision\/main$/)?.[1];
    if (id) {
      const names = await readdir(join(FIXTURES, id), { recursive: true });
      return JSON.stringify({ sha: COMMIT, siblings: names.map((rfilename) => ({ rfilename })) });
    }
    const [, root, ...rest] = path.replace(/^\/hub(.+)\/resolve\/\w+/, "/models$1").split("/");
    return readFile(join(roots[root], ...rest));
  }

  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://127.0.0.1").pathname.replace(/\/$/, "/index.html");
    requests.push(`${request.method} ${request.url}`);
    const fault = [...faults].find(([end]) => path.endsWith(end))?.[1];
    if (fault) return fault(response);
    const contents = await contentsOf(path).catch(() => undefined);
    if (!contents) return response.writeHead(404).end();
    response.setHeader("Content-Type", TYPES[extname(path)] ?? "application/octet-stream");
    response.setHeader("ETag", `"${contents.length}"`);
    response.end(contents);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}`, requests, faults, close };
}
