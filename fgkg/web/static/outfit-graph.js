// The graph that the model scored: items on a ring, sized by attention, joined by its messages.

import { pictureUrl } from "./api.js";
import { garmentOf, nameOf } from "./cards.js";
import { h, percent, svg } from "./dom.js";

const [WIDTH, HEIGHT] = [400, 340];

export function outfitGraph({ items, nodes, edges, weakest }) {
  const count = items.length;
  const maxAttention = Math.max(...nodes.map(({ attention }) => attention));
  const largest = Math.min(40, 250 / count);
  const places = nodes.map(({ attention }, index) => {
    const angle = (2 * Math.PI * index) / count + (count === 2 ? Math.PI : count === 4 ? -0.75 * Math.PI : -Math.PI / 2);
    const r = largest * (0.7 + (0.3 * attention) / maxAttention);
    return { x: WIDTH / 2 + 140 * Math.cos(angle), y: HEIGHT / 2 + 100 * Math.sin(angle), r };
  });

  // Each direction bows to its own right, so that both can be seen.
  function edge({ source, target, weight }) {
    const [from, to] = [places[source], places[target]];
    const bow = { x: (from.x + to.x) / 2 - 0.06 * (to.y - from.y), y: (from.y + to.y) / 2 + 0.06 * (to.x - from.x) };
    return svg("path", { d: `M${from.x},${from.y}Q${bow.x},${bow.y} ${to.x},${to.y}`, "stroke-width": 0.6 + 4 * weight, opacity: 0.25 + 0.6 * weight },
      svg("title", {}, `${nameOf(items[source])} to ${nameOf(items[target])}: ${weight.toFixed(2)}`));
  }

  function node({ role, attention }, index) {
    const [item, { x, y, r }] = [items[index], places[index]];
    const label = item.category ?? nameOf(item).slice(0, 16);
    const top = y < HEIGHT / 2 - 1 ? -r - 22 : r + 16;
    return svg("g", { class: `${role} ${index === weakest ? "weakest" : ""}`, transform: `translate(${x},${y})` },
      svg("title", {}, nameOf(item)),
      svg("circle", { r }),
      item.image_id
        ? svg("image", { href: pictureUrl(item.image_id, 480, garmentOf(item)), x: -r, y: -r, width: 2 * r, height: 2 * r, preserveAspectRatio: "xMidYMid slice" })
        : svg("text", { class: "initial", y: r / 4, "font-size": r * 0.8 }, label[0]),
      svg("circle", { r, class: "ring" }),
      svg("text", { y: top }, label),
      svg("text", { y: top + 14, class: "muted" }, `${role === "item" ? "" : `${role} · `}${percent(attention)}`));
  }

  const screenReaderText = nodes.map(({ role, attention }, index) => `${nameOf(items[index])}: ${role}, ${percent(attention)} of the attention`);
  const hasKeys = nodes.some(({ role }) => role === "key");
  return h("figure", { class: "model-graph" },
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": screenReaderText.join("; ") },
      edges.filter(({ source, target }) => source !== target).map(edge), nodes.map(node)),
    h("figcaption", { class: "muted" },
      "Percentages are the model’s attention; heavier lines carry more weight.",
      hasKeys && " The two key nodes (solid rings) differ most, and the mediators (dashed) link them."));
}
