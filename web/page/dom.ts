/** Builds elements. A string always becomes text, and never markup. */

type Child = Node | string | false | undefined;
type Attributes = Record<string, string | number>;

function fill<T extends Element>(element: T, attributes: Attributes, children: Child[]): T {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

export function html<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(
  tag: keyof SVGElementTagNameMap,
  attributes: Attributes = {},
  ...children: Child[]
): SVGElement {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function find<T extends Element>(
  selector: string,
  type: new () => T,
  within: ParentNode = document,
): T {
  const element = within.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} at ${selector}`);
  return element;
}

export function element(selector: string): HTMLElement {
  return find(selector, HTMLElement);
}

export function button(label: string, onClick: () => void, className = ""): HTMLButtonElement {
  const made = html("button", { type: "button", class: className }, label);
  made.addEventListener("click", onClick);
  return made;
}

export function card(title: string, ...children: HTMLElement[]): HTMLElement {
  return html("section", { class: "card stack" }, html("h2", {}, title), ...children);
}

/** A bar that fills `share` of its cell. */
export function meter(share: number): SVGElement {
  const bar = svg("rect", { width: `${100 * Math.max(share, 0)}%`, height: "100%", rx: 2 });
  return svg("svg", { class: "meter", "aria-hidden": "true" }, bar);
}

export interface Column<Row> {
  title: string;
  class?: string;
  cell: (row: Row) => Child;
}

export function table<Row>(
  columns: Column<Row>[],
  rows: Row[],
  classOf?: (row: Row) => string,
): HTMLElement {
  const titles = columns.map((each) =>
    html("th", { scope: "col", class: each.class ?? "" }, each.title),
  );
  const lineOf = (row: Row): HTMLElement =>
    html(
      "tr",
      { class: classOf?.(row) ?? "" },
      ...columns.map((each) =>
        html("td", { class: each.class ?? "", dir: "auto" }, each.cell(row)),
      ),
    );
  const head = html("thead", {}, html("tr", {}, ...titles));
  return html(
    "div",
    { class: "scroll" },
    html("table", {}, head, html("tbody", {}, ...rows.map(lineOf))),
  );
}

export function formatNumber(value: number, decimals = 0): string {
  return value.toLocaleString("en", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  });
}

export function save(name: string, contents: BlobPart): void {
  const url = URL.createObjectURL(new Blob([contents]));
  html("a", { href: url, download: name }).click();
  // The browser reads the blob after the click has returned.
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** Makes a file that is dropped anywhere on `area` the choice of `input`. */
export function acceptDrops(area: HTMLElement, input: HTMLInputElement): void {
  const hasFiles = (event: DragEvent): boolean => !!event.dataTransfer?.types.includes("Files");
  area.addEventListener("dragover", (event) => area.classList.toggle("dragging", hasFiles(event)));
  area.addEventListener("dragleave", () => area.classList.remove("dragging"));
  area.addEventListener("drop", (event) => {
    area.classList.remove("dragging");
    if (!event.dataTransfer?.files.length || input.matches(":disabled")) return;
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event("change"));
  });
}
