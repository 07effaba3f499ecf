import { get, post } from "./api.js";
import { card, grid } from "./cards.js";
import { emptyState, button, counted, h, loader, put, switcher } from "./dom.js";

const FIRST = "MATCH (i:Image {collection: $collection})-[:SHOWS]->(g:Garment)\nRETURN g.id AS garment, g.category AS category, g.score AS score, i.path AS path\nLIMIT 24";
// Never taken from the address: a link from another site must not run a query.
let draft = { text: FIRST, named: null, values: {}, view: "table" };

export async function cypher() {
  const queries = await get("queries");
  const text = h("textarea", { rows: 9, spellcheck: "false", autocapitalize: "off", "aria-label": "Cypher" }, draft.text);
  const [parameters, results, list] = [h("div", { class: "fields" }), h("div", { "aria-live": "polite" }), h("ul", { class: "queries" })];
  const show = loader(results);
  const names = () => [...new Set(text.value.match(/(?<=\$)[a-z_]\w*/gi))].filter((name) => name !== "collection");

  function edited() {
    draft.text = text.value;
    put(parameters, names().map((name) => h("label", {}, name,
      h("input", { value: draft.values[name], placeholder: "null", oninput: ({ target }) => (draft.values[name] = target.value) }))));
    for (const entry of list.querySelectorAll("button")) entry.ariaCurrent = entry.name === draft.named?.name ? "true" : null;
  }

  function load(named) {
    const values = Object.entries(named.defaults).map(([name, value]) => [name, value == null ? "" : `${value}`]);
    draft = { ...draft, named, values: Object.fromEntries(values) };
    text.value = named.cypher;
    edited();
    if (named.required.length) parameters.querySelector("input").focus();
    else run();
  }

  /** A named query that is unchanged goes by its name, so that its parameters take synonyms. */
  function run() {
    const byName = text.value === draft.named?.cypher;
    const given = names().map((name) => [name, draft.values[name] ?? ""]);
    const values = byName ? given.filter(([, value]) => value) : given.map(([name, value]) => [name, parsed(value)]);
    show(async () => answer(await post("query", {
      cypher: byName ? draft.named.name : text.value, parameters: Object.fromEntries(values), cards: true,
    })));
  }

  put(list, queries.map((named) =>
    h("li", {}, button([h("strong", {}, named.name), h("small", {}, named.description)], () => load(named), { name: named.name }))));
  text.addEventListener("input", edited);
  edited();
  return h("div", { class: "page" },
    h("div", { class: "title" }, h("h1", {}, "Cypher"), h("span", { class: "muted" }, "Read-only. $collection is set for you.")),
    h("div", { class: "beside wide" },
      h("details", { class: "side", open: matchMedia("(min-width: 761px)").matches }, h("summary", {}, "Named queries"), list),
      h("div", { class: "stack" },
        h("form", {
          class: "stack",
          onsubmit: (event) => (event.preventDefault(), run()),
          onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && (event.preventDefault(), run()),
        }, text, parameters,
          h("div", { class: "row" }, h("button", { class: "primary" }, "Run"), h("span", { class: "muted" }, "Ctrl + Enter"))),
        results)));
}

function parsed(text) {
  try {
    return JSON.parse(text || "null");
  } catch {
    return text;
  }
}

function answer({ columns, rows, truncated, cards }) {
  if (!rows.length) return emptyState("No rows", "The query matched nothing.");
  const views = {
    table: () => h("div", { class: "table", tabindex: 0, role: "region", "aria-label": "Rows" },
      h("table", {},
        h("thead", {}, h("tr", {}, columns.map((name) => h("th", { scope: "col" }, name)))),
        h("tbody", {}, rows.map((row) => h("tr", {}, columns.map((name) => h("td", {}, cell(row[name])))))))),
    photos: () => grid(cards.map((item) => item && card(item)), "small"),
  };
  const hasPhotos = cards.some(Boolean);
  const body = h("div", {}, views[hasPhotos ? draft.view : "table"]());
  return [
    h("div", { class: "title" },
      h("h2", {}, truncated && "The first ", counted(rows.length, "row")),
      hasPhotos && h("div", { class: "end" },
        switcher("View", { table: "Table", photos: "Photos" }, draft.view, (view) => put(body, views[(draft.view = view)]())))),
    body,
  ];
}

function cell(value) {
  if (value == null) return "";
  if (typeof value === "number") return `${Number.isInteger(value) ? value : Number(value.toPrecision(8))}`;
  if (Array.isArray(value)) return value.map(cell).join(", ");
  return typeof value === "object" ? JSON.stringify(value) : `${value}`;
}
