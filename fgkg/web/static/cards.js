// A photo, garment, product or plain text, as a tile of a grid.

import { pageLink, pictureUrl } from "./api.js";
import * as collected from "./collected.js";
import { button, h } from "./dom.js";

const SWATCHES = {
  black: "#1b1b1d", white: "#ffffff", grey: "#9b9b9f", beige: "#dcc9a8", brown: "#84542f", red: "#c12f35",
  pink: "#f0a6bb", orange: "#ee8a31", yellow: "#f1d04b", green: "#4b8b57", blue: "#3864b0", purple: "#7d52a5",
};
const PALETTE = ["#d6336c", "#1c7ed6", "#e8590c", "#2b8a3e", "#9c36b5", "#0c8599", "#a0740a", "#5f3dc4"];

export const colorAt = (index) => PALETTE[index % PALETTE.length];
export const fileName = (path) => path.split(/[\\/]/).pop();
export const nameOf = (item) => item.title ?? (item.kind === "photo" && item.path ? fileName(item.path) : item.category ?? item.id);
export const garmentOf = (item) => (item.kind === "garment" ? item.id : null);

export const swatch = ({ name, hex }) =>
  h("span", { class: "swatch", title: name, style: { "background-color": hex ?? SWATCHES[name] ?? "transparent" } });

export function pictureOf(item) {
  const placeholder = () => h("span", { class: "no-picture", "aria-hidden": "true" }, item.category ?? "no picture");
  if (!item.image_id) return placeholder();
  const src = pictureUrl(item.image_id, 480, garmentOf(item));
  return h("img", { loading: "lazy", src, alt: "", onerror: ({ target }) => target.replaceWith(placeholder()) });
}

function subtitleOf(item) {
  if (item.kind === "photo") return item.shows?.join(", ");
  const price = item.price != null && `${item.price.toFixed(2)} ${item.currency ?? ""}`.trim();
  return [item.title && item.category, price, item.in_stock === false && "sold out"].filter(Boolean).join(" · ");
}

export const addButton = (item, after) =>
  button("+", () => (collected.add(item), after?.()), {
    class: "round", title: "Add to the outfit", "aria-label": `Add ${nameOf(item)} to the outfit`,
  });

export function card(item, { picture = pictureOf(item), badge, action, marked, more } = {}) {
  const href = item.image_id && pageLink("photo", { id: item.image_id, select: garmentOf(item) });
  return h("li", { class: marked ? "card marked" : "card" },
    h(href ? "a" : "div", { href },
      h("span", { class: "frame" }, picture, badge && h("span", { class: "badge" }, badge)),
      h("span", { class: "name", title: nameOf(item) }, nameOf(item))),
    h("span", { class: "facts" }, h("span", {}, subtitleOf(item)), item.colors?.map(swatch)),
    more,
    action ?? (item.kind !== "photo" && addButton(item)));
}

export const grid = (cards, size = "") => h("ul", { class: `grid ${size}` }, cards);
