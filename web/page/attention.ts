/** The cross-attention of one translation, with a choice of the layer and the head. */

import { card, html } from "./dom.js";
import type { ResultOf } from "./gpu.js";
import { heatMap } from "./heat_map.js";

export function attentionCard({
  source,
  target,
  weights,
  isCut,
}: ResultOf<"attention">): HTMLElement {
  const numbered = (list: unknown[]): HTMLOptionElement[] =>
    list.map((_, index) => new Option(String(index + 1), String(index)));
  const layer = html("select", {}, ...numbered(weights));
  const head = html("select", {}, new Option("Mean of all", "mean"), ...numbered(weights[0] ?? []));
  const map = html("div");

  function draw(): void {
    const heads = (weights[layer.selectedIndex] ?? []).filter((_, index) =>
      ["mean", String(index)].includes(head.value),
    );
    const mean = (y: number, x: number): number =>
      heads.reduce((sum, each) => sum + (each[y]?.[x] ?? 0), 0) / heads.length;
    map.replaceChildren(
      heatMap(
        "Attention map",
        target,
        source,
        target.map((_, y) => source.map((_, x) => mean(y, x))),
      ),
    );
  }

  layer.selectedIndex = weights.length - 1;
  for (const field of [layer, head]) field.addEventListener("change", draw);
  draw();
  return card(
    "Attention",
    html(
      "div",
      { class: "row" },
      html("label", {}, "Layer", layer),
      html("label", {}, "Head", head),
    ),
    map,
    html(
      "p",
      { class: "note" },
      "Each row shows where the model looked in the input while it chose that token.",
      isCut && " Only the start is drawn.",
    ),
  );
}
