/** Draws losses against the step. */

import { formatNumber, svg } from "./dom.js";

const WIDTH = 420;
const HEIGHT = 210;

export type Point = [step: number, loss: number];

/** From zero to at least `most`, in up to five steps of 1, 2 or 5 times a power of ten. */
function ticksUpTo(most: number, leastStep: number): number[] {
  const power = Math.max(10 ** Math.floor(Math.log10(most / 5)), leastStep);
  const step = power * ([1, 2, 5].find((factor) => most / (power * factor) <= 5) ?? 10);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

export function lossPlot(training: Point[], validation: Point[], steps: number): SVGElement {
  const xTicks = ticksUpTo(steps, 1);
  const yTicks = ticksUpTo(
    [...training, ...validation].reduce((most, [, loss]) => Math.max(most, loss), 0.5),
    0.1,
  );
  const xOf = (step: number): number => (WIDTH * step) / Math.max(...xTicks);
  const yOf = (loss: number): number => HEIGHT * (1 - loss / Math.max(...yTicks));
  const line = (name: string, points: Point[], maxDots: number): SVGElement =>
    svg(
      "g",
      { class: name },
      svg("polyline", {
        points: points.map(([step, loss]) => `${xOf(step)},${yOf(loss)}`).join(" "),
      }),
      ...(points.length <= maxDots ? points : []).map(([step, loss]) =>
        svg("circle", { cx: xOf(step), cy: yOf(loss), r: 3 }),
      ),
    );
  return svg(
    "svg",
    {
      class: "plot",
      viewBox: `-44 -12 ${WIDTH + 68} ${HEIGHT + 50}`,
      role: "img",
      "aria-label": "The loss against the step",
    },
    ...yTicks.map((loss) =>
      svg(
        "g",
        { transform: `translate(0 ${yOf(loss)})` },
        svg("line", { x2: WIDTH }),
        svg("text", { x: -8, y: 4, "text-anchor": "end" }, formatNumber(loss, 1)),
      ),
    ),
    ...xTicks.map((step) =>
      svg(
        "g",
        { transform: `translate(${xOf(step)} ${HEIGHT})` },
        svg("line", { y2: 5 }),
        svg("text", { y: 19, "text-anchor": "middle" }, formatNumber(step)),
      ),
    ),
    svg("text", { x: WIDTH / 2, y: HEIGHT + 34, "text-anchor": "middle" }, "step"),
    line("training", training, 3),
    line("validation", validation, 30),
  );
}
