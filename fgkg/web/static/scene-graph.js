// A photo's scene graph. The browser lays the nodes out, and the edges are drawn between where they land.

import { colorAt, swatch } from "./cards.js";
import { h, percent, put, svg } from "./dom.js";
import { colorName, labelOf } from "./words.js";

const LANE = 15;
const MAX_LANES = 6;

export function sceneGraph(scene, selected, editorFor) {
  const nodes = new Map();
  const branches = [];
  const edges = svg("svg", { class: "edges", "aria-hidden": "true" });
  const categoryOf = (id) => scene.garments.find((garment) => garment.id === id).category;

  function row(garment, index) {
    const style = { "--color": colorAt(index) };
    const confidence = garment.source === "predicted" ? percent(garment.score) : garment.source;
    const node = h("button", { type: "button", class: "node", "data-region": garment.id, "aria-expanded": `${selected === garment.id}` },
      h("strong", {}, garment.category), h("small", {}, garment.edits?.name ?? confidence));
    nodes.set(garment.id, node);
    const leaves = Object.entries({
      colour: garment.colors.map((color) => leaf(color, swatch(color), colorName(color), h("small", {}, percent(color.share)))),
      attributes: garment.attributes.map((attribute) => leaf(attribute, labelOf(attribute.name))),
      parts: garment.parts.map((part) =>
        h("button", { type: "button", class: "chip part", "data-region": part.id, "data-owner": garment.id, "aria-expanded": `${selected === part.id}` },
          part.category, part.attributes.length > 0 && h("small", {}, part.attributes.map(({ name }) => labelOf(name)).join(", ")))),
    }).filter(([, chips]) => chips.length).map(([label, chips]) => h("div", { class: "branch" }, h("small", {}, label), h("div", {}, chips)));
    branches.push(...leaves.map((branch) => ({ node, end: branch.firstChild, style })));
    const screenReaderText = scene.relations.filter(({ subject }) => subject === garment.id).map((link) => `${link.predicate} ${categoryOf(link.object)}`);
    const edited = [garment, ...garment.parts].find(({ id }) => id === selected);
    return h("li", { style },
      node, h("span", { class: "unseen" }, screenReaderText.join(", ")), h("div", { class: "branches" }, leaves),
      edited && editorFor(edited, edited !== garment));
  }

  const links = inLanes(scene);
  const lanes = Math.min(MAX_LANES, 1 + Math.max(-1, ...links.map(({ lane }) => lane)));
  const element = h("div", { class: "scene", style: { "--gutter": `${lanes ? 16 + LANE * lanes : 0}px` } },
    edges, h("ul", {}, scene.garments.map(row)));

  function drawEdges() {
    const origin = element.getBoundingClientRect();
    const place = (target) => {
      const { left, right, top, height } = target.getBoundingClientRect();
      return { left: left - origin.left, right: right - origin.left, y: top + height / 2 - origin.top };
    };
    const branch = ({ node, end, style }) => {
      const [from, to] = [place(node), place(end)];
      const middle = (from.right + to.left) / 2;
      return svg("path", { style, d: `M${from.right},${from.y}C${middle},${from.y} ${middle},${to.y} ${to.left - 5},${to.y}` });
    };
    const relation = ({ subject, object, predicate, lane, from: start, to: end }) => {
      const [from, to] = [place(nodes.get(subject)), place(nodes.get(object))];
      const down = Math.sign(end - start);
      const x = from.left - 22 - LANE * (lane % MAX_LANES);
      const spread = down * Math.max(0, 16 - 8 * lane);
      const [y1, y2] = [from.y + spread, to.y - spread];
      const d = `M${from.left},${y1}H${x + 8}q-8,0 -8,${8 * down}V${y2 - 8 * down}q0,${8 * down} 8,${8 * down}H${to.left - 2}m-5,-4l5,4l-5,4`;
      return svg("g", { class: `relation ${predicate}`, style: { "--color": colorAt(start) } },
        svg("path", { d }),
        svg("text", { transform: `translate(${x},${(y1 + y2) / 2}) rotate(-90)` }, predicate));
    };
    put(edges, branches.map(branch), links.map(relation));
  }

  new ResizeObserver(drawEdges).observe(element);
  return element;
}

const leaf = ({ source, score, group }, ...content) =>
  h("span", { class: `chip ${source}`, title: [group, source, source === "predicted" && score && percent(score)].filter(Boolean).join(", ") }, content);

/** Gives each relation the nearest lane that is free along its stretch, short ones first. */
function inLanes({ garments, relations }) {
  const rowOf = (id) => garments.findIndex((garment) => garment.id === id);
  const links = relations.map((link) => ({ ...link, from: rowOf(link.subject), to: rowOf(link.object) }));
  links.sort((one, other) => Math.abs(one.to - one.from) - Math.abs(other.to - other.from));
  const overlaps = (one, other) =>
    Math.min(one.from, one.to) < Math.max(other.from, other.to) && Math.min(other.from, other.to) < Math.max(one.from, one.to);
  for (const link of links) {
    const taken = new Set(links.filter((other) => overlaps(link, other)).map(({ lane }) => lane));
    link.lane = 0;
    while (taken.has(link.lane)) link.lane += 1;
  }
  return links;
}
