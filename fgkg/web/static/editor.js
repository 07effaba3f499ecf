// The form that corrects one product, garment or part.

import { button, errorBox, h, percent, put } from "./dom.js";
import { labelOf } from "./words.js";

/** `save(route, edit, form)` sends the change. `extra` fields go above the buttons, and `links` below them. */
export function editor(item, { kind, vocabulary, read_only, save, close, extra, links }) {
  const category = item.category ?? "";
  const color = item.colors?.[0]?.shade ?? item.colors?.[0]?.name ?? "";
  const attributes = item.attributes.map(({ name }) => name);
  const probabilities = item.category_probabilities ?? {};
  const likely = Object.keys(probabilities).sort((one, other) => probabilities[other] - probabilities[one]);
  const categories = new Set([category, ...likely, ...(kind === "part" ? vocabulary.parts : vocabulary.garments), ...vocabulary.own_terms]);
  const message = h("div");

  async function send(route, edit, given) {
    fields.disabled = true;
    await save(route, { id: item.id, ...edit }, given).catch((error) => put(message, errorBox(error)));
    fields.disabled = false;
  }

  function onsubmit(event) {
    event.preventDefault();
    const given = new FormData(event.target);
    const changed = (name, before) => (given.get(name) && given.get(name) !== before ? given.get(name) : null);
    const edit = {
      category: changed("category", category),
      color: changed("color", color),
      name: changed("name", item.edits?.name),
      add: wordsIn(given.get("add")),
      remove: attributes.filter((name) => !given.getAll("keep").includes(name)),
    };
    if (Object.values(edit).some((value) => value?.length)) send("edits", edit, given);
    else close();
  }

  /** Several may be typed with commas between them, but a few attributes have a comma in their names. */
  const known = vocabulary.attributes[category] ?? [];
  const wordsIn = (text) => (known.includes(text) ? [text] : text.split(",").map((word) => word.trim()).filter(Boolean));

  const fields = h("fieldset", { disabled: read_only, class: "stack" },
    h("div", { class: "fields" },
      h("label", {}, "Category", h("select", { name: "category" }, [...categories].map((value) =>
        h("option", { value }, value, value in probabilities && ` (${percent(probabilities[value])})`)))),
      kind !== "part" && h("label", {}, "Colour", h("select", { name: "color" }, [...new Set([color, ...vocabulary.colors, ...Object.keys(vocabulary.shades).sort()])].map((value) =>
        h("option", { value }, value)))),
      kind === "garment" && h("label", {}, "Name", h("input", { name: "name", value: item.edits?.name, autocomplete: "off", maxlength: 100 })),
      h("label", {}, "Add an attribute", h("input", { name: "add", list: "attributes", autocomplete: "off", maxlength: 100 }))),
    h("datalist", { id: "attributes" }, known.map((value) => h("option", { value }, labelOf(value)))),
    attributes.length > 0 && h("div", { class: "row" }, attributes.map((value) =>
      h("label", { class: "chip" }, h("input", { type: "checkbox", name: "keep", value, checked: true }), labelOf(value)))),
    extra,
    message,
    h("div", { class: "row" },
      h("button", { class: "primary" }, "Save"),
      kind === "product" ? button("Cancel", close) : button("It is not there", () => send("edits", { reject: true })),
      item.edits && button("Undo corrections", () => send("edits/undo", {}))));

  return h("form", { class: "panel editor", "aria-label": `Correct the ${category || kind}`, "data-reveal": true, onsubmit },
    fields, links && h("div", { class: "row links" }, links));
}
