/** Draws the results of ranking and of checking. */

import type { CheckReport, Measurement, RankedTable } from "wgformer/unstable-lab";

import { card, formatNumber, html, meter, table } from "./dom.js";

export function rankingCard({ rows, left_out }: RankedTable, ownName: string): HTMLElement {
  const [first] = rows;
  const rateOf = (row: Measurement): number => row.gflops ?? row.gbps ?? 0;
  const best = Math.max(...rows.map(rateOf));
  const ranked = table<Measurement>(
    [
      { title: "Rank", class: "rank", cell: (row) => `${row.rank}${row.tied ? " (tie)" : ""}` },
      {
        title: "Variant",
        cell: (row) =>
          html(
            "span",
            {},
            row.variant,
            row.chosen && html("span", { class: "note" }, " (default)"),
          ),
      },
      { title: "", class: "optional", cell: (row) => meter(rateOf(row) / best) },
      {
        title: first?.gflops === undefined ? "GB/s" : "GFLOP/s",
        class: "number",
        cell: (row) =>
          rateOf(row).toLocaleString("en", {
            minimumSignificantDigits: 3,
            maximumSignificantDigits: 3,
          }),
      },
      { title: "ms", class: "number", cell: (row) => formatNumber(row.milliseconds, 3) },
      {
        title: "Against naive",
        class: "number optional",
        cell: (row) => !!row.speedup && `${formatNumber(row.speedup, 2)}×`,
      },
      { title: "Error", class: "number optional", cell: (row) => row.error?.toExponential(1) },
    ],
    rows,
    (row) => (row.variant === ownName ? "own" : ""),
  );
  const notes = [
    ...(first?.includes_backward
      ? ["Each time is that of a forward and a backward pass together."]
      : []),
    ...(rows.some((row) => row.tied)
      ? ["Variants tie where noise could explain their difference."]
      : []),
    ...left_out.map((each) => `${each.variant} was left out: ${each.reason}`),
  ];
  const title = `${first?.operation ?? ""} ${first?.shape ?? ""}`;
  return card(title, ranked, ...notes.map((note) => html("p", { class: "note" }, note)));
}

export function checkTables(report: CheckReport): HTMLElement[] {
  const nameOf = (row: { operation: string; variant: string }): string =>
    `${row.operation}=${row.variant}`;
  const checked = table<CheckReport["variants"][number]>(
    [
      { title: "Variant", cell: nameOf },
      { title: "Cases", class: "number optional", cell: (row) => String(row.cases) },
      { title: "Error", class: "number", cell: (row) => row.error.toExponential(1) },
      {
        title: "Result",
        cell: (row) =>
          html("span", { class: row.failure ? "failed" : "passed" }, row.failure ?? "passed"),
      },
    ],
    report.variants.toSorted((a, b) => Number(!a.failure) - Number(!b.failure)),
  );
  checked.classList.add("results");
  const leftOut = table<CheckReport["left_out"][number]>(
    [
      { title: "Variant", cell: nameOf },
      { title: "Needs", cell: (row) => row.needs },
    ],
    report.left_out,
  );
  const summary = html(
    "summary",
    {},
    `${report.left_out.length} variants cannot run in this browser`,
  );
  return [checked, html("details", {}, summary, leftOut)];
}
