import { get, pageLink, pictureUrl, post, remember, remove } from "./api.js";
import * as collected from "./collected.js";
import { colorAt } from "./cards.js";
import { emptyState, button, counted, h, put, svg, toast } from "./dom.js";
import { editor } from "./editor.js";
import { sceneGraph } from "./scene-graph.js";

const LAYERS = { masks: "Masks", parts: "Parts", landmarks: "Landmarks" };
let lastSeen;

export async function photo(query, { read_only }) {
  const id = query.get("id") ?? lastSeen ?? (await get("items", { limit: 1 })).cards[0]?.id;
  if (!id) return emptyState("No photos yet", "Add some on the ", h("a", { href: pageLink("browse") }, "Browse"), " page.");
  const path = `photos/${encodeURIComponent(id)}`;
  lastSeen = null;
  let [scene, outlines, vocabulary] = await Promise.all([get(path), get(`${path}/outlines`), get("vocabulary")]);
  lastSeen = id;
  let selected = query.get("select");

  const name = scene.path.split(/[\\/]/).pop();
  const overlay = svg("svg", { viewBox: `0 0 ${scene.width} ${scene.height}`, "aria-hidden": "true" });
  const [graph, summary] = [h("section", { "aria-label": "Scene graph" }), h("span", { class: "muted" })];

  function draw() {
    const parts = scene.garments.flatMap((garment) => garment.parts);
    put(summary, `${counted(scene.garments.length, "garment")}, ${counted(parts.length, "part")}`);
    put(overlay, shapes(scene, outlines));
    const editorFor = (region, isPart) => editor(region, { isPart, scene, vocabulary, read_only, change, close: () => select(null) });
    put(graph,
      scene.garments.length ? sceneGraph(scene, selected, editorFor) : emptyState("No garments", "None was found in this photo."),
      scene.rejected.length > 0 && h("p", { class: "row muted" }, "Marked as not there:",
        scene.rejected.map(({ id, category }) =>
          button(`Bring back ${category}`, () => change("edits/undo", { id }).catch(({ message }) => toast(message)), { disabled: read_only }))));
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
  }

  async function change(route, edit) {
    await post(route, edit);
    [scene, outlines] = await Promise.all([get(path), get(`${path}/outlines`)]);
    toast("Saved. Later ingests will keep it.");
    if (page.isConnected) select(null);
  }

  async function deletePhoto() {
    if (!confirm(`Remove ${name} and its corrections from the graph? An uploaded file is deleted too.`)) return;
    try {
      await remove(path);
      collected.set(collected.items.filter((item) => item.kind !== "garment" || item.image_id !== id));
      lastSeen = null;
      location.hash = pageLink("browse");
    } catch (error) {
      toast(error.message);
    }
  }

  function scoreOutfit() {
    const worn = scene.garments.filter((garment) => scene.outfits[0]?.includes(garment.id));
    collected.set(worn.map((garment) => ({ ...garment, kind: "garment", image_id: id })));
    location.hash = pageLink("outfit");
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
        scene.outfits.length > 0 && button("Score this outfit", scoreOutfit, { class: "primary" }),
        h("a", { class: "button", href: pageLink("search", { like: id }) }, "Similar looks"),
        !read_only && button("Delete", deletePhoto, { class: "quiet" }))),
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
