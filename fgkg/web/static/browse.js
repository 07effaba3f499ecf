import { get, remember } from "./api.js";
import { card, grid, swatch } from "./cards.js";
import { emptyState, button, counted, filePicker, h, loader, switcher, takeDrops, toast } from "./dom.js";
import { tray, upload } from "./uploads.js";

const KINDS = { photo: "Photos", garment: "Garments", product: "Products" };
const FILTERS = ["category", "color", "attribute"];

export function browse(query, { totals, read_only }) {
  const first = totals.product && !totals.photo ? "product" : "photo";
  const state = { kind: Object.hasOwn(KINDS, query.get("kind")) ? query.get("kind") : first };
  for (const name of FILTERS) state[name] = query.getAll(name);

  const [results, facets, total] = [h("div"), h("div"), h("span", { class: "muted", role: "status" })];
  const [showResults, showFacets, showTotal] = [results, facets, total].map(loader);
  const clear = button("Clear filters", () => refresh({ category: [], color: [], attribute: [] }), { class: "quiet" });
  const openGroups = new Set(["Category", "Colour", "textile pattern"]);
  const isFiltered = () => FILTERS.some((name) => state[name].length);

  function refresh(changes) {
    Object.assign(state, changes);
    if (changes) remember("browse", state);
    clear.hidden = !isFiltered();
    const asked = { ...state };
    showResults(async () => pages(asked, await get("items", asked)) ?? nothing());
    const counts = get("facets", asked);
    showFacets(async () => groups(await counts));
    showTotal(() => counts.then(({ total }) => counted(total, asked.kind), () => ""));
  }

  function nothing() {
    if (isFiltered()) return emptyState("Nothing matches", "Take a filter off.");
    if (state.kind === "product") return emptyState("No products yet", "Load a catalogue with ", h("code", {}, "fgkg ingest products.csv"));
    return emptyState(`No ${state.kind}s yet`, "Drop photos here, or run ", h("code", {}, "fgkg ingest photos/"));
  }

  function groups({ categories, colors, attributes }) {
    const byGroup = Map.groupBy(attributes, ({ group }) => group ?? "other");
    const unmatched = state.attribute.filter((name) => !attributes.some((one) => one.name === name));
    return [
      group("Category", "category", categories, state.category),
      group("Colour", "color", colors, state.color),
      [...byGroup.keys()].sort().map((title) => group(title, "attribute", byGroup.get(title))),
      group("Attribute", "attribute", [], unmatched),
    ];
  }

  /** `always` are listed even when nothing has them, so that they can be taken off. */
  function group(title, filter, counts, always = []) {
    const missing = always.filter((name) => !counts.some((one) => one.name === name));
    const rows = [...counts, ...missing.map((name) => ({ name, count: 0 }))];
    const open = openGroups.has(title) || rows.some(({ name }) => state[filter].includes(name));
    const ontoggle = ({ target }) => (target.open ? openGroups.add(title) : openGroups.delete(title));
    return rows.length > 0 && h("details", { class: "facet", open, ontoggle },
      h("summary", {}, title),
      h("div", {}, rows.map((row) => option(filter, row))));
  }

  function option(filter, { name, count }) {
    const onchange = ({ target }) =>
      refresh({ [filter]: target.checked ? [...state[filter], name] : state[filter].filter((one) => one !== name) });
    return h("label", {},
      h("input", { type: "checkbox", checked: state[filter].includes(name), "data-key": `${filter} ${name}`, onchange }),
      filter === "color" && swatch({ name }),
      h("span", {}, name),
      h("span", { class: "muted" }, count.toLocaleString("en")));
  }

  refresh();
  const page = h("div", { class: "page", onuploaded: () => refresh() },
    h("div", { class: "title" },
      h("h1", {}, "Browse"), total, clear,
      h("div", { class: "row end" },
        switcher("Show", KINDS, state.kind, (kind) => refresh({ kind })),
        !read_only && filePicker("Add photos", upload, { multiple: true, primary: true }))),
    tray,
    h("div", { class: "beside" },
      h("details", { class: "side", open: matchMedia("(min-width: 761px)").matches }, h("summary", {}, "Filters"), facets),
      results));
  return read_only ? page : takeDrops(page, upload);
}

/** A grid that fetches its next page as its end comes near. Nothing if it is empty. */
function pages(asked, { cards, next }) {
  if (!cards.length) return null;
  const list = grid(cards.map((item) => card(item)));
  const more = button("Show more", async () => {
    more.disabled = true;
    try {
      const page = await get("items", { ...asked, after: next });
      list.append(...page.cards.map((item) => card(item)));
      next = page.next;
    } catch (error) {
      toast(error.message);
    }
    Object.assign(more, { disabled: false, hidden: !next });
  }, { class: "more", hidden: !next });
  new IntersectionObserver(([end]) => end.isIntersecting && more.click(), { rootMargin: "600px" }).observe(more);
  return [list, more];
}
