// A photo, garment, product or plain text, as a tile of a grid.

import { pictureUrl } from "./api.js";
import * as collected from "./collected.js";
import { button, h } from "./dom.js";
import { pageLink } from "./state.js";
import { colorName } from "./words.js";

const SWATCHES = {
  black: "#1b1b1d", white: "#ffffff", grey: "#9b9b9f", beige: "#dcc9a8", brown: "#84542f", red: "#c12f35",
  pink: "#f0a6bb", orange: "#ee8a31", yellow: "#f1d04b", green: "#4b8b57", blue: "#3864b0", purple: "#7d52a5",
};
const PALETTE = ["#d6336c", "#1c7ed6", "#e8590c", "#2b8a3e", "#9c36b5", "#0c8599", "#a0740a", "#5f3dc4"];

export const colorAt = (index) => PALETTE[index % PALETTE.length];
export const fileName = (path) => path.split(/[\\/]/).pop();
export const nameOf = (item) => item.title ?? { photo: item.path && fileName(item.path), garment: item.category }[item.kind] ?? item.id;
export const garmentOf = (item) => (item.kind === "garment" ? item.id : null);

/** The measured shade, unless a person said that the colour is another. */
export function swatch({ name, hex, source }) {
  const shade = (source !== "edited" && hex) || SWATCHES[name];
  return h("span", { class: "swatch", title: name, style: { "background-color": shade ?? "transparent" } });
}

export const colorChip = (color) => h("span", { class: "row" }, Object.assign(swatch(color), { ariaHidden: "true" }), colorName(color));

export function priceOf({ price, currency }) {
  if (price == null) return null;
  if (/^[A-Z]{3}$/.test(currency)) return price.toLocaleString("en", { style: "currency", currency });
  return `${price.toFixed(2)} ${currency ?? ""}`.trim();
}

export function pictureOf(item, size = 480) {
  const placeholder = () => h("span", { class: "no-picture", "aria-hidden": "true" }, item.category ?? "no picture");
  if (!item.image_id) return placeholder();
  const src = pictureUrl(item.image_id, size, garmentOf(item));
  return h("img", { loading: "lazy", src, alt: "", onerror: ({ target }) => target.replaceWith(placeholder()) });
}

export const thumbnail = (item) => h("span", { class: "frame thumbnail" }, pictureOf(item));

function subtitleOf(item) {
  if (item.kind === "photo") return item.shows?.join(", ");
  return [priceOf(item), item.title && item.category].filter(Boolean).join(" · ");
}

export const addButton = (item, { add = collected.add, label = "+", look = "round" } = {}) =>
  button(label, () => add(item), {
    class: look, title: "Add to the outfit", "aria-label": `Add ${nameOf(item)} to the outfit`,
  });

export function linkTo(item) {
  if (item.kind === "product") return pageLink("product", { id: item.id });
  return item.image_id && pageLink("photo", { id: item.image_id, select: garmentOf(item) });
}

export function card(item, { picture = pictureOf(item), badge, action, marked, more } = {}) {
  const href = linkTo(item);
  return h("li", { class: marked ? "card marked" : "card" },
    h(href ? "a" : "div", { href },
      h("span", { class: "frame" }, picture, badge && h("span", { class: "badge" }, badge),
        item.in_stock === false && h("span", { class: "badge sold-out" }, "sold out")),
      h("span", { class: "name", title: nameOf(item) }, nameOf(item))),
    h("span", { class: "facts" }, h("span", {}, subtitleOf(item)), item.colors?.map(swatch)),
    more,
    action ?? (item.kind !== "photo" && addButton(item)));
}
