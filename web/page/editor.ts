/** The shader editor: a text field with line numbers, one of which can be marked as wrong. */

import { element, find, html } from "./dom.js";

const source = find("#source", HTMLTextAreaElement);
const gutter = element("#gutter");

function numberLines(): void {
  const lines = source.value.split("\n").length;
  gutter.querySelector(".failed")?.classList.remove("failed");
  while (gutter.childElementCount > lines) gutter.lastElementChild?.remove();
  while (gutter.childElementCount < lines)
    gutter.append(html("div", {}, String(gutter.childElementCount + 1)));
  gutter.scrollTop = source.scrollTop;
}

export function shaderText(): string {
  return source.value;
}

export function setShaderText(text: string): void {
  source.value = text;
  source.scrollTop = 0;
  numberLines();
}

/** Marks a line, counted from 1, and scrolls to it. The next edit removes the mark. */
export function markLine(line: number): void {
  numberLines();
  const number = gutter.children[line - 1];
  number?.classList.add("failed");
  source.scrollTop = (line - 1) * (number?.clientHeight ?? 0) - source.clientHeight / 2;
}

export function goToLine(line: number): void {
  const lines = source.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  source.focus();
  source.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  markLine(line);
}

// Tab is left to move the focus, so that the editor is no trap for a keyboard.
source.addEventListener("input", numberLines);
source.addEventListener("scroll", () => (gutter.scrollTop = source.scrollTop));
