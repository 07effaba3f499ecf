import { get } from "./api.js";
import { card, swatch } from "./cards.js";
import { counted, emptyState, filePicker, h, isWide, loader, searchBox, switcher, takeDrops } from "./dom.js";
import { anyGiven, filterControls, filtersIn, given } from "./filters.js";
import { pagedGrid } from "./grid.js";
import { remember } from "./state.js";
import { refreshTray, tray, upload } from "./uploads.js";
import { facetOf, labelOf } from "./words.js";

const KINDS = { photo: "Photos", garment: "Garments", product: "Products" };
const openGroups = new Set(["Category", "Colour", "pattern"]);

/** A grid of the photos, garments or products that `asked` describes. */
export const itemGrid = (asked, tile, options) =>
  pagedGrid(asked, (after) => get("items", { ...asked, after }).then(({ cards, next }) => ({ items: cards, next })), tile, options);

export function browse(query, { totals, read_only, vocabulary }) {
  const filters = filtersIn(query);
  let kind = Object.hasOwn(KINDS, query.get("kind")) ? query.get("kind") : totals.product ? "product" : "photo";
  let text = query.get("text") ?? "";

  const [results, facets, total] = [h("div"), h("div"), h("span", { class: "muted", role: "status" })];
  const [showResults, showFacets, showTotal] = [loader(results), loader(facets, { usable: true }), loader(total)];
  const controls = filterControls(filters, vocabulary, changed);
  const offer = h("div", { class: "offer" }, controls.offer);

  function changed() {
    remember("browse", { kind, text, ...filters });
    refresh();
  }

  function refresh() {
    const asked = { kind, text, ...given(filters) };
    offer.hidden = kind !== "product";
    showResults(async () => (await itemGrid(asked, (item) => card(item), { endless: true })) ?? nothing());
    const counts = get("facets", asked);
    showFacets(() => counts.then(groups, () => null)); // the grid shows the error
    showTotal(() => counts.then(({ total }) => counted(total, asked.kind), () => ""));
  }

  function nothing() {
    if (text || anyGiven(filters)) return emptyState("Nothing matches", text ? "Try fewer words, or take a filter off." : "Take a filter off.");
    if (kind === "product") return emptyState("No products yet", "Load a catalogue with ", h("code", {}, "fgkg ingest products.csv"));
    return emptyState(`No ${kind}s yet`, "Drop photos here, or run ", h("code", {}, "fgkg ingest photos/"));
  }

  function groups({ categories, colors, attributes }) {
    const byGroup = Map.groupBy(attributes, ({ name }) => facetOf(name));
    return [
      group("Category", "category", categories),
      group("Colour", "color", colors),
      [...byGroup.keys()].sort().map((title) => group(title, "attribute", byGroup.get(title))),
    ];
  }

  function group(title, filter, counts) {
    const open = openGroups.has(title) || counts.some(({ name }) => filters[filter].includes(name));
    const ontoggle = ({ target }) => (target.open ? openGroups.add(title) : openGroups.delete(title));
    return counts.length > 0 && h("details", { class: "facet", open, ontoggle },
      h("summary", {}, title),
      h("div", {}, counts.map((row) => option(filter, row))));
  }

  function option(filter, { name, count }) {
    const onchange = ({ target }) =>
      controls.set({ [filter]: target.checked ? [...filters[filter], name] : filters[filter].filter((one) => one !== name) });
    return h("label", {},
      h("input", { type: "checkbox", checked: filters[filter].includes(name), "data-key": `${filter} ${name}`, onchange }),
      filter === "color" && swatch({ name }),
      h("span", {}, filter === "attribute" ? labelOf(name) : name),
      h("span", { class: "muted" }, count.toLocaleString("en")));
  }

  function showUploads() {
    // Uploads are photos, so a grid of products would hide them.
    if (kind === "product") page.querySelector(".switcher [value=photo]").click();
    else refresh();
  }

  refresh();
  refreshTray();
  const page = h("div", { class: "page", onuploaded: showUploads },
    h("div", { class: "title" },
      h("h1", {}, "Browse"), total,
      h("div", { class: "row end" },
        searchBox("Find by id or title", text, (typed) => ((text = typed), changed())),
        switcher("Show", KINDS, kind, (chosen) => ((kind = chosen), changed())),
        !read_only && filePicker("Add photos", upload, { multiple: true, primary: true }))),
    tray,
    h("div", { class: "beside" },
      h("details", { class: "side", open: isWide() }, h("summary", {}, "Filters"), offer, facets),
      h("div", {}, controls.chips, results)));
  return read_only ? page : takeDrops(page, upload);
}
