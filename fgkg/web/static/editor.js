// The form that corrects one garment or part.

import * as collected from "./collected.js";
import { button, h, percent, errorBox, put } from "./dom.js";

export function editor(region, { isPart, scene, vocabulary, read_only, change, close }) {
  const { id } = region;
  const color = region.colors?.[0]?.name ?? "";
  const attributes = region.attributes.map(({ name }) => name);
  const probabilities = region.category_probabilities ?? {};
  const likely = Object.keys(probabilities).sort((one, other) => probabilities[other] - probabilities[one]);
  const categories = new Set([region.category, ...likely, ...(isPart ? vocabulary.parts : vocabulary.garments), ...vocabulary.own_terms]);
  const message = h("div");

  async function save(route, edit) {
    fields.disabled = true;
    await change(route, { id, ...edit }).catch((error) => put(message, errorBox(error)));
    fields.disabled = false;
  }

  function onsubmit(event) {
    event.preventDefault();
    const given = new FormData(event.target);
    const changed = (name, before) => (given.get(name) && given.get(name) !== before ? given.get(name) : null);
    const edit = {
      category: changed("category", region.category),
      color: changed("color", color),
      add: given.get("add").split(",").map((word) => word.trim()).filter(Boolean),
      remove: attributes.filter((name) => !given.getAll("keep").includes(name)),
    };
    if (Object.values(edit).some((value) => value?.length)) save("edits", edit);
    else close();
  }

  const fields = h("fieldset", { disabled: read_only, class: "stack" },
    h("div", { class: "fields" },
      h("label", {}, "Category", h("select", { name: "category" }, [...categories].map((value) =>
        h("option", { value }, value, value in probabilities && ` (${percent(probabilities[value])})`)))),
      !isPart && h("label", {}, "Colour", h("select", { name: "color" }, [...new Set([color, ...vocabulary.colors])].map((value) =>
        h("option", { value }, value)))),
      h("label", {}, "Add an attribute", h("input", { name: "add", list: "attributes", autocomplete: "off" }))),
    h("datalist", { id: "attributes" }, (vocabulary.attributes[region.category] ?? []).map((value) => h("option", { value }))),
    attributes.length > 0 && h("div", { class: "row" }, attributes.map((value) =>
      h("label", { class: "chip" }, h("input", { type: "checkbox", name: "keep", value, checked: true }), value))),
    message,
    h("div", { class: "row" },
      h("button", { class: "primary" }, "Save"),
      button("It is not there", () => save("edits", { reject: true })),
      region.edits && button("Undo corrections", () => save("edits/undo", {}))));

  return h("form", { class: "panel editor", "aria-label": `Correct the ${region.category}`, onsubmit },
    fields,
    !isPart && button("Add to the outfit", () => collected.add({ ...region, kind: "garment", image_id: scene.id }), { class: "quiet" }));
}
