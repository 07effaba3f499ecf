import { get, pictureUrl, post } from "./api.js";
import { addButton, card, colorChip, nameOf, pictureOf, priceOf } from "./cards.js";
import { button, emptyState, h, loader, percent, put, section, toast } from "./dom.js";
import { editor } from "./editor.js";
import { byOffset, pagedGrid } from "./grid.js";
import { suggestedLooks } from "./looks.js";
import { entry, pageLink } from "./state.js";
import { labelOf } from "./words.js";

const SOURCES = { catalogue: "from the catalogue", predicted: "predicted", edited: "corrected", annotated: "from labels" };
const DETAIL_NAMES = { shop_category: "Shop’s category", color: "Shop’s colour", skus: "SKUs" };

export async function product(query, { read_only, vocabulary }) {
  const id = query.get("id") ?? "";
  const read = () => get(`products/${encodeURIComponent(id)}`);
  let item = await read().catch((error) => (error.status === 404 ? null : Promise.reject(error)));
  if (!item) return emptyState("No such product", "It is not in this collection. ", h("a", { href: pageLink("browse") }, "Browse"), " the others.");

  const [tags, similar, looks] = [h("section", { class: "stack", "aria-label": "Tags" }), h("div"), h("div")];
  const [showSimilar, showLooks] = [loader(similar), loader(looks)];

  function drawTags(editing = false) {
    const form = editing && editor(item, { kind: "product", vocabulary, read_only, save, close: () => drawTags() });
    put(tags,
      h("div", { class: "title" }, h("h2", {}, "Tags"), !read_only && !editing && button("Correct", () => drawTags(true), { class: "end" })),
      form || tagTable(item),
      item.edits && !editing && h("p", { class: "row muted" }, `Your corrections: ${corrections(item.edits)}.`,
        !read_only && button("Undo corrections", () => save("edits/undo", { id }).catch(({ message }) => toast(message)), { class: "quiet" })));
    if (form) {
      form.querySelector("select").focus({ preventScroll: true });
      form.scrollIntoView({ block: "nearest" });
    }
  }

  async function save(route, edit) {
    await post(route, edit);
    item = await read();
    toast(route === "edits" ? "Saved. Later ingests will keep it." : "The corrections are undone.");
    drawTags();
    tags.querySelector("button").focus({ preventScroll: true });
    drawRelated();
  }

  function drawRelated() {
    const load = byOffset(6, async (page) => (await get("similar", { id, ...page })).hits);
    if (!item.category && !item.image_id) return; // there is nothing to compare it by
    showSimilar(async () => section("Similar products", await pagedGrid({ similar: id }, load, (one) => card(one))));
    showLooks(async () => section("Looks", await suggestedLooks({ items: [{ product: id }] }, read_only, 2)));
  }

  drawTags();
  drawRelated();
  const { description, ...details } = item.details;
  return h("div", { class: "page stack spacious", "data-title": nameOf(item) },
    h("div", { class: "product" },
      gallery(item),
      h("div", { class: "stack spacious" },
        h("div", { class: "stack" },
          h("div", {}, h("h1", {}, nameOf(item)), h("p", { class: "muted" }, "Id ", h("code", {}, item.id))),
          h("p", { class: "row price" }, priceOf(item), item.in_stock != null && h("span", { class: "chip" }, item.in_stock ? "In stock" : "Sold out")),
          h("div", { class: "row" }, addButton(item, { label: "+ Add to the outfit", look: "primary" })),
          description && h("p", { class: "description" }, description)),
        tags,
        detailTable(details))),
    similar,
    looks);
}

function gallery(item) {
  const large = h("div", { class: "stack" });
  const choose = (at) => {
    const { id, garments } = item.photos[at];
    put(large,
      h("span", { class: "frame" }, pictureOf({ ...item, image_id: id }, 1200)),
      h("a", { class: "quiet", href: pageLink("photo", { id, select: garments[0] }) }, "See what was found in this photo"));
    thumbnails.forEach((thumbnail, other) => (thumbnail.ariaCurrent = other === at ? "true" : null));
  };
  const thumbnails = item.photos.map(({ id }, at) =>
    button(h("img", { src: pictureUrl(id, 160), alt: "" }), () => (entry.set("photo", at), choose(at)), { "aria-label": `Photo ${at + 1}` }));
  if (item.photos.length) choose(Math.min(entry.get("photo") ?? 0, item.photos.length - 1));
  else put(large, h("span", { class: "frame" }, h("span", { class: "no-picture" }, "no photo")));
  return h("figure", { class: "stack" }, large, thumbnails.length > 1 && h("div", { class: "thumbnails" }, thumbnails));
}

function tagTable({ category, category_source, audience, audience_source, colors, attributes }) {
  const row = (label, tag, { source, score }) => h("tr", {},
    h("th", { scope: "row" }, label), h("td", {}, tag),
    h("td", { class: `source ${source}` }, SOURCES[source] ?? "", source === "predicted" && score != null && `, ${percent(score)}`));
  const rows = [
    category && row("Category", category, { source: category_source }),
    audience && row("Audience", audience, { source: audience_source }),
    colors.map((color) => row("Colour", colorChip(color), color)),
    attributes.map((attribute) => row(attribute.group, labelOf(attribute.name), attribute)),
  ].flat().filter(Boolean);
  return rows.length ? h("table", { class: "facts-table" }, h("tbody", {}, rows)) : h("p", { class: "muted" }, "It has no tags yet.");
}

function detailTable(details) {
  const value = (name, text) => (name === "link" && /^https?:\/\//i.test(text) ? h("a", { href: text, rel: "noreferrer" }, text) : text);
  const rows = Object.entries(details).map(([name, text]) =>
    h("tr", {}, h("th", { scope: "row" }, DETAIL_NAMES[name] ?? name.replace(/^x_/, "").replaceAll("_", " ")), h("td", {}, value(name, text))));
  return section("In the catalogue", rows.length > 0 && h("table", { class: "facts-table" }, h("tbody", {}, rows)));
}

const corrections = ({ category, color, attributes }) =>
  [category, color, ...Object.entries(attributes).map(([name, present]) => `${present ? "" : "not "}${labelOf(name)}`)].filter(Boolean).join(", ");
