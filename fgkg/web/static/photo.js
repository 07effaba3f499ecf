import { cutoutUrl, get, pictureUrl, post, remove } from "./api.js";
import { addButton, colorAt, fileName, nameOf } from "./cards.js";
import { cardsOf, keyOf } from "./collected.js";
import { button, counted, emptyState, h, put, svg, toast } from "./dom.js";
import { editor } from "./editor.js";
import { sceneGraph } from "./scene-graph.js";
import { pageLink, remember, tab } from "./state.js";

const LAYERS = { masks: "Masks", parts: "Parts", landmarks: "Landmarks" };

export async function photo(query, { read_only, vocabulary }) {
  const id = query.get("id") ?? (await get("items", { limit: 1 })).cards[0]?.id;
  const browseLink = h("a", { href: pageLink("browse", { kind: "photo" }) }, "Browse");
  if (!id) return emptyState("No photos yet", "Add some on the ", browseLink, " page.");
  const path = `photos/${encodeURIComponent(id)}`;
  let [scene, outlines, cards, products] = [];
  let selected = query.get("select");

  async function load() {
    [scene, outlines] = await Promise.all([get(path), get(`${path}/outlines`)]);
    cards = await cardsOf([{ kind: "photo", id }, ...scene.garments.map(({ id }) => ({ kind: "garment", id }))]);
    const ids = cards.get(keyOf({ kind: "photo", id })).products.slice(0, 20);
    products = [...(await cardsOf(ids.map((id) => ({ kind: "product", id })))).values()].filter(Boolean);
  }

  try {
    await load();
  } catch (error) {
    if (![404, 422].includes(error.status)) throw error;
    return emptyState("No such photo", "It is not in this collection. ", browseLink, " the others.");
  }

  const name = fileName(scene.path);
  const scoreLinks = h("span", { class: "row" });
  const overlay = svg("svg", { viewBox: `0 0 ${scene.width} ${scene.height}`, "aria-hidden": "true" });
  const [graph, summary] = [h("section", { "aria-label": "Scene graph" }), h("span", { class: "muted" })];

  function draw() {
    const parts = scene.garments.flatMap((garment) => garment.parts);
    put(summary, `${counted(scene.garments.length, "garment")}, ${counted(parts.length, "part")}`);
    put(overlay, shapes(scene, outlines));
    put(scoreLinks, scene.outfits.map((members, at) =>
      h("a", { class: at ? "button" : "button primary", href: pageLink("outfit", { item: members.map((id) => keyOf({ kind: "garment", id })) }) },
        scene.outfits.length > 1 ? `Score outfit ${at + 1}` : "Score this outfit")));
    put(graph,
      scene.garments.length ? sceneGraph(scene, selected, editorFor) : emptyState("No garments", "None was found in this photo."),
      scene.rejected.length > 0 && h("p", { class: "row muted" }, "Marked as not there:",
        scene.rejected.map(({ id, category }) =>
          button(`Bring back ${category}`, (event) => bringBack(id, event.target), { disabled: read_only }))));
    light(selected);
  }

  /** Picks one garment or part out, on the picture and in the graph at once. */
  function light(region) {
    const marks = [...page.querySelectorAll("[data-region]")];
    const lit = marks.filter((mark) => mark.dataset.region === region || mark.dataset.owner === region);
    marks.forEach((mark) => mark.classList.toggle("lit", lit.includes(mark)));
    overlay.classList.toggle("picking", lit.length > 0);
  }

  function select(region) {
    const focused = region ?? selected;
    selected = region;
    remember("photo", { id, select: selected });
    draw();
    if (focused) graph.querySelector(`button[data-region="${CSS.escape(focused)}"]`)?.focus();
    graph.querySelector(".editor")?.scrollIntoView({ block: "nearest" });
  }

  function editorFor(region, isPart) {
    const item = !isPart && cards.get(keyOf({ kind: "garment", id: region.id }));
    // What the catalogue says of a product outranks its photo, so a correction of the photo alone would not reach it.
    const onSale = products.filter((product) => item && item.products.includes(product.id));
    const extra = onSale.map((product) =>
      h("label", {}, h("input", { type: "checkbox", name: "product", value: product.id, checked: true }), `Correct the product ${nameOf(product)} too`));
    const links = item && [
      addButton(item, { label: "Add to the outfit", look: "quiet" }),
      h("a", { class: "quiet", href: cutoutUrl(region.id), download: `${region.category}.png` }, "Download its cut-out"),
    ];
    return editor(region, { kind: isPart ? "part" : "garment", vocabulary, read_only, save, close: () => select(null), extra, links });
  }

  async function save(route, edit, form) {
    const correctsTags = edit.category || edit.color || edit.add?.length || edit.remove?.length;
    const productIds = correctsTags ? form.getAll("product") : [];
    for (const target of [edit.id, ...productIds]) await post(route, target === edit.id ? edit : { ...edit, id: target, name: null });
    await load();
    if (route !== "edits") toast("Undone in this photo.");
    else if (edit.reject) toast("Marked as not there.");
    else toast(`Saved for this photo${productIds.length ? " and its product" : ""}. Later ingests will keep it.`);
    if (page.isConnected) select(null);
  }

  async function bringBack(region, control) {
    control.disabled = true;
    await save("edits/undo", { id: region }).catch(({ message }) => toast(message));
    control.disabled = false;
  }

  async function deletePhoto() {
    if (!confirm(`Remove ${name} and its corrections from the graph? An uploaded file is deleted too.`)) return;
    try {
      await remove(path);
      tab.set("address of photo", null);
      location.replace(tab.get("address of browse") || pageLink("browse"));
    } catch (error) {
      toast(error.message);
    }
  }

  const regionAt = ({ target }) => target.closest("[data-region]")?.dataset.region;
  const layer = ([key, label]) =>
    h("label", {}, h("input", { type: "checkbox", checked: true, onchange: () => overlay.classList.toggle(`no-${key}`) }), label);
  const lost = ({ target }) => target.replaceWith(h("p", { class: "problem" }, "The file has moved or changed. Ingest it again."));
  const page = h("div", {
    class: "page",
    onpointermove: (event) => light(regionAt(event) ?? selected),
    onfocusin: (event) => light(regionAt(event) ?? selected),
    onclick: (event) => regionAt(event) && select(regionAt(event) === selected ? null : regionAt(event)),
    onkeydown: ({ key }) => key === "Escape" && selected && select(null),
  },
    h("div", { class: "title" },
      h("h1", { title: scene.path }, name), summary,
      h("div", { class: "row end" },
        scoreLinks,
        h("a", { class: "button", href: pageLink("search", { like: id }) }, "Similar looks"),
        !read_only && button("Delete", deletePhoto, { class: "quiet" }))),
    products.length > 0 && h("p", { class: "notice" }, "A photo of ",
      products.map((item, at) => [at > 0 && ", ", h("a", { href: pageLink("product", { id: item.id }) }, nameOf(item))]), "."),
    h("div", { class: "photo" },
      h("figure", {},
        h("div", { class: "stage", style: { "--ratio": scene.width / scene.height } },
          h("img", { src: pictureUrl(id, 1600), alt: name, onerror: lost }), overlay),
        h("figcaption", { class: "row" }, Object.entries(LAYERS).map(layer))),
      graph));
  draw();
  return page;
}

/** Large garments first, so that small ones stay on top and can be pointed at. */
function shapes(scene, outlines) {
  const area = ({ box: [left, top, right, bottom] }) => (right - left) * (bottom - top);
  const styled = scene.garments.map((garment, index) => ({ ...garment, style: { "--color": colorAt(index) } }));
  styled.sort((one, other) => area(other) - area(one));
  const shape = (region, kind, { id, style }) => {
    const [left, top, right, bottom] = region.box;
    const rings = outlines[region.id]?.length ? outlines[region.id] : [[[left, top], [right, top], [right, bottom], [left, bottom]]];
    const d = rings.map((ring) => `M${ring.join("L")}Z`).join("");
    return svg("path", { d, class: kind, style, "data-region": region.id, "data-owner": id }, svg("title", {}, region.category));
  };
  const radius = Math.max(scene.width, scene.height) / 160;
  return [
    styled.map((garment) => shape(garment, "mask", garment)),
    styled.map((garment) => garment.parts.map((part) => shape(part, "part", garment))),
    styled.map(({ id, style, landmarks }) => landmarks.map(({ name, x, y }) =>
      svg("circle", { cx: x, cy: y, r: radius, class: "landmark", style, "data-region": id }, svg("title", {}, name)))),
  ];
}
