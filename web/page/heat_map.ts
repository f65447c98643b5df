/** Draws a matrix of weights as shaded cells. */

import { svg } from "./dom.js";

const MAX_LABEL_LETTERS = 18;

function shorten(label: string): string {
  const letters = Array.from(label);
  return letters.length > MAX_LABEL_LETTERS
    ? `${letters.slice(0, MAX_LABEL_LETTERS - 1).join("")}…`
    : label;
}

/** `values` is `[rows][columns]`. The largest one is drawn in full colour. */
export function heatMap(
  name: string,
  rows: string[],
  columns: string[],
  values: number[][],
): SVGElement {
  const cell = Math.max(rows.length, columns.length) > 8 ? 18 : 36;
  const longest = (labels: string[]): number =>
    Math.max(...labels.map((label) => shorten(label).length));
  const width = cell * columns.length;
  const height = cell * rows.length;
  // Room for the longest label. The columns' labels lean to the right.
  const left = 16 + 7 * longest(rows);
  const top = 16 + 6 * longest(columns);
  const whole = left + width + top / 2;
  const largest = Math.max(...values.flat(), 1e-9);
  const cells = values.flatMap((row, y) =>
    row.flatMap((value, x) => {
      if (value < largest / 100) return [];
      const box = {
        x: cell * x,
        y: cell * y,
        width: cell - 1,
        height: cell - 1,
        opacity: value / largest,
      };
      return [svg("rect", box, svg("title", {}, value.toFixed(2)))];
    }),
  );
  return svg(
    "svg",
    {
      class: "heat-map",
      width: whole,
      viewBox: `${-left} ${-top} ${whole} ${top + height}`,
      role: "img",
      "aria-label": name,
    },
    svg("rect", { class: "ground", width, height }),
    ...columns.map((label, x) =>
      svg(
        "text",
        { transform: `translate(${cell * (x + 0.5) + 2} -5) rotate(-60)` },
        shorten(label),
      ),
    ),
    ...rows.map((label, y) =>
      svg("text", { x: -6, y: cell * (y + 0.5) + 4, "text-anchor": "end" }, shorten(label)),
    ),
    ...cells,
  );
}
