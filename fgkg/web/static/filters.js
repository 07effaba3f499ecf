// The one set of filters, for browsing, search and suggestions: in the address, as controls and as chips.

import { button, h, put } from "./dom.js";
import { labelOf } from "./words.js";

const LISTS = ["category", "color", "attribute", "where"];
export const NO_FILTERS = { category: [], color: [], attribute: [], where: [], min_price: null, max_price: null, in_stock: null };

export function filtersIn(query) {
  const number = (name) => (query.get(name) && Number.isFinite(Number(query.get(name))) ? Number(query.get(name)) : null);
  const lists = Object.fromEntries(LISTS.map((name) => [name, query.getAll(name)]));
  return { ...lists, min_price: number("min_price"), max_price: number("max_price"), in_stock: query.has("in_stock") || null };
}

/** Only the filters that are set, as a request takes them. */
export const given = (filters) => Object.fromEntries(Object.entries(filters).filter(([, value]) => value != null && value.length !== 0));
export const anyGiven = (filters) => Object.keys(given(filters)).length > 0;

/**
 * Controls that change `filters` in place, and then call `changed`. `words` has the category and colour menus, `offer` has
 * what only products have, and `chips` shows each filter that is set. `set` changes filters from other controls.
 */
export function filterControls(filters, vocabulary, changed) {
  const menu = (name, label, options) =>
    h("select", { "aria-label": label, onchange: ({ target }) => set({ [name]: [target.value].filter(Boolean) }) },
      h("option", { value: "" }, `Any ${label.toLowerCase()}`), [...new Set([...options, ...filters[name]])].map((value) => h("option", {}, value)));
  const price = (name, label) => h("input", {
    type: "number", min: 0, step: "any", "aria-label": label, placeholder: label,
    onchange: ({ target }) => set({ [name]: target.value ? Number(target.value) : null }),
  });
  const category = menu("category", "Category", [...vocabulary.garments, ...vocabulary.groups]);
  const color = menu("color", "Colour", [...vocabulary.colors, ...Object.keys(vocabulary.shades).sort()]);
  const [lowest, highest] = [price("min_price", "Min price"), price("max_price", "Max price")];
  const stock = h("input", { type: "checkbox", onchange: () => set({ in_stock: stock.checked || null }) });
  const where = h("input", {
    class: "where", "aria-label": "Any property", placeholder: "brand=Acme", title: "A condition on any of the shop’s columns", autocapitalize: "off",
    onchange() {
      if (where.value.trim()) set({ where: [...new Set([...filters.where, where.value.trim()])] });
      where.value = "";
    },
  });
  const chips = h("div", { class: "row chips", role: "group", "aria-label": "Active filters" });

  function draw() {
    [category.value, color.value] = [filters.category[0] ?? "", filters.color[0] ?? ""];
    [lowest.value, highest.value, stock.checked] = [filters.min_price ?? "", filters.max_price ?? "", Boolean(filters.in_stock)];
    const chip = (label, without) => button(label, () => set(without), { class: "chip removable", "aria-label": `Remove the filter ${label}` });
    put(chips,
      LISTS.map((name) => filters[name].map((value) => chip(name === "attribute" ? labelOf(value) : value, { [name]: filters[name].filter((other) => other !== value) }))),
      filters.min_price != null && chip(`from ${filters.min_price}`, { min_price: null }),
      filters.max_price != null && chip(`up to ${filters.max_price}`, { max_price: null }),
      filters.in_stock && chip("in stock", { in_stock: null }),
      anyGiven(filters) && button("Clear filters", () => set(NO_FILTERS), { class: "quiet" }));
  }

  function set(changes) {
    Object.assign(filters, changes);
    draw();
    changed();
  }

  draw();
  return { words: [category, color], offer: [lowest, highest, where, h("label", {}, stock, "In stock")], chips, set };
}
