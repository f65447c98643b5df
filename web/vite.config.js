import { defineConfig } from "vite";

export default defineConfig({
  root: "page",
  // Relative addresses let the site be served from any folder.
  base: "./",
  build: { outDir: "../site", emptyOutDir: true },
  worker: { format: "es" },
});
