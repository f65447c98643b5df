/** The page's entry point: its three tabs, and switching between them. */

import "./run.js";
import "./shaders.js";
import "./train.js";

import { element } from "./dom.js";

const NAMES = ["run", "train", "shaders"];

function select(selected: string): void {
  for (const name of NAMES) {
    const tab = element(`#${name}-tab`);
    tab.setAttribute("aria-selected", String(name === selected));
    tab.tabIndex = name === selected ? 0 : -1;
    element(`#${name}`).hidden = name !== selected;
  }
  // The slash keeps the browser from scrolling to the panel of that name.
  history.replaceState(null, "", `#/${selected}`);
}

function selectByAddress(): void {
  select(NAMES.find((name) => location.hash === `#/${name}`) ?? "run");
}

for (const [index, name] of NAMES.entries()) {
  const tab = element(`#${name}-tab`);
  tab.addEventListener("click", () => select(name));
  tab.addEventListener("keydown", (event) => {
    const place = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
    const next = place !== undefined && NAMES.at(place % NAMES.length);
    if (!next) return;
    event.preventDefault();
    select(next);
    element(`#${next}-tab`).focus();
  });
}
addEventListener("hashchange", selectByAddress);
selectByAddress();

// A browser opens a file that is dropped beside its target, and the page's work would be lost.
for (const type of ["dragover", "drop"] as const) {
  addEventListener(type, (event) => {
    if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
  });
}
