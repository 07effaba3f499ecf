import { get, post } from "./api.js";
import { card } from "./cards.js";
import { distinct } from "./collected.js";
import { button, counted, emptyState, h, isWide, loader, put, switcher } from "./dom.js";
import { grid } from "./grid.js";
import { tab } from "./state.js";

const FIRST = "MATCH (i:Image {collection: $collection})-[:SHOWS]->(g:Garment)\nRETURN g.id AS garment, g.category AS category, g.score AS score, i.path AS path\nLIMIT 24";
const [ROWS, MAX_ROWS] = [200, 10_000];
// Kept by the tab and never in the address, since a link from another site must not run a query.
const draft = tab.get("query") ?? { text: FIRST, named: null, values: {}, view: "table", allCollections: false, lastRun: null };
const keep = (changes) => tab.set("query", Object.assign(draft, changes));

export async function cypher(query, { collections }) {
  const queries = await get("queries");
  const text = h("textarea", { rows: 9, spellcheck: "false", autocapitalize: "off", "aria-label": "Cypher", maxlength: 100_000 }, draft.text);
  const [parameters, results, list] = [h("div", { class: "fields" }), h("div", { "aria-live": "polite" }), h("ul", { class: "queries" })];
  const side = h("details", { class: "side", open: isWide() }, h("summary", {}, "Named queries"), list);
  const show = loader(results);
  const names = () => [...new Set(text.value.match(/(?<=\$)[a-z_]\w*/gi))].filter((name) => name !== "collection");
  const setValue = (name, value) => keep({ values: { ...draft.values, [name]: value } });

  function edited() {
    keep({ text: text.value });
    put(parameters, names().map((name) => h("label", {}, name,
      h("input", { value: draft.values[name], placeholder: "null", oninput: ({ target }) => setValue(name, target.value) }))));
    for (const entry of list.querySelectorAll("button")) entry.ariaCurrent = entry.name === draft.named?.name ? "true" : null;
  }

  function load(named) {
    const values = Object.entries(named.defaults).map(([name, value]) => [name, value == null ? "" : `${value}`]);
    keep({ named, values: Object.fromEntries(values), lastRun: null });
    text.value = named.cypher;
    side.open = isWide(); // on a phone the list would hide the form
    edited();
    if (!named.required.length) return run();
    show(async () => null);
    parameters.querySelector("input").focus();
  }

  /** A named query that is unchanged goes by its name, so that its parameters take synonyms. */
  function run() {
    if (!text.value.trim()) return text.focus();
    const byName = text.value === draft.named?.cypher;
    const given = names().map((name) => [name, draft.values[name] ?? ""]);
    const values = byName ? given.filter(([, value]) => value) : given.map(([name, value]) => [name, parsed(value)]);
    const request = { cypher: byName ? draft.named.name : text.value, parameters: Object.fromEntries(values), all_collections: draft.allCollections };
    const limit = text.value.match(/\bLIMIT\s+(\$\w+)/i) ?? text.value.match(/\bLIMIT\s+(\d+)[\s;]*$/i);
    send({ request: { ...request, max_rows: ROWS }, limit: limit?.[1] });
  }

  /** `limit` is what follows the query's LIMIT: a number or a parameter. */
  function send({ request, limit }) {
    keep({ lastRun: { request, limit } });
    show(async () => {
      const found = await post("query", { ...request, cards: true });
      const parameter = limit?.startsWith("$") && limit.slice(1);
      const atLimit = found.rows.length > 1 && found.rows.length === Number(parameter ? request.parameters[parameter] : limit);

      function more() {
        const wanted = Math.min(4 * found.rows.length, MAX_ROWS);
        const raised = atLimit && parameter ? { [parameter]: wanted } : {};
        if (atLimit && parameter) (setValue(parameter, `${wanted}`), edited());
        send({ request: { ...request, max_rows: Math.max(wanted, ROWS), parameters: { ...request.parameters, ...raised } }, limit });
      }

      const hasMore = (found.truncated || (atLimit && parameter)) && found.rows.length < MAX_ROWS;
      return [answer(found, atLimit), hasMore && button("Show more", more, { class: "more" })];
    });
  }

  put(list, queries.map((named) =>
    h("li", {}, button([h("strong", {}, named.name), h("small", {}, named.description)], () => load(named), { name: named.name }))));
  text.addEventListener("input", edited);
  edited();
  if (draft.lastRun) send(draft.lastRun);
  const everywhere = h("input", { type: "checkbox", checked: draft.allCollections, onchange: () => keep({ allCollections: everywhere.checked }) });
  return h("div", { class: "page" },
    h("div", { class: "title" }, h("h1", {}, "Cypher"), h("span", { class: "muted" }, "Read-only. $collection is set for you.")),
    h("div", { class: "beside wide" },
      side,
      h("div", { class: "stack" },
        h("form", {
          class: "stack",
          onsubmit: (event) => (event.preventDefault(), run()),
          onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && (event.preventDefault(), run()),
        }, text, parameters,
          h("div", { class: "row" },
            h("button", { class: "primary" }, "Run"), h("span", { class: "muted" }, "Ctrl + Enter"),
            collections.length > 1 && h("label", { class: "end" }, everywhere, "Allow all collections"))),
        results)));
}

function parsed(text) {
  try {
    return JSON.parse(text || "null");
  } catch {
    return text;
  }
}

function answer({ columns, rows, truncated, cards }, atLimit) {
  if (!rows.length) return emptyState("No rows", "The query matched nothing.");
  const views = {
    table: () => h("div", { class: "table", tabindex: 0, role: "region", "aria-label": "Rows" },
      h("table", {},
        h("thead", {}, h("tr", {}, columns.map((name) => h("th", { scope: "col" }, name)))),
        h("tbody", {}, rows.map((row) => h("tr", {}, columns.map((name) => h("td", {}, cell(row[name])))))))),
    photos: () => grid(distinct(cards.filter(Boolean)).map((item) => card(item)), "small"),
  };
  const hasPhotos = cards.some(Boolean);
  const body = h("div", {}, views[hasPhotos ? draft.view : "table"]());
  return [
    h("div", { class: "title" },
      h("h2", {}, (truncated || atLimit) && "The first ", counted(rows.length, "row")),
      atLimit && h("span", { class: "muted" }, "The query’s LIMIT may have cut off more."),
      hasPhotos && h("div", { class: "end" },
        switcher("View", { table: "Table", photos: "Photos" }, draft.view, (view) => (keep({ view }), put(body, views[view]()))))),
    body,
  ];
}

function cell(value) {
  if (value == null) return "";
  if (typeof value === "number") return `${Number.isInteger(value) ? value : Number(value.toPrecision(8))}`;
  if (Array.isArray(value)) return value.map(cell).join(", ");
  return typeof value === "object" ? JSON.stringify(value) : `${value}`;
}
