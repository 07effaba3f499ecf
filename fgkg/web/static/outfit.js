import { get, post, remember } from "./api.js";
import * as collected from "./collected.js";
import { addButton, card, grid, nameOf } from "./cards.js";
import { emptyState, button, h, loader, percent, put, svg, switcher } from "./dom.js";
import { outfitGraph } from "./outfit-graph.js";

const MODELS = { pairnet: "PairNet", ngnn: "NGNN", hypergraph: "Hypergraph" };

export function outfit(query, { totals }) {
  let model = Object.hasOwn(MODELS, query.get("model")) ? query.get("model") : "pairnet";
  const board = h("section", { "aria-label": "The outfit", tabindex: -1 });
  const scorePanel = h("section", { class: "panel score-panel", "aria-label": "Score", "aria-live": "polite" });
  const suggestions = h("section", { "aria-label": "Suggestions" });
  const [showScore, showSuggestions] = [scorePanel, suggestions].map(loader);
  let turn = 0;

  function change(items) {
    collected.set(items);
    refresh();
    board.focus({ preventScroll: true });
  }

  function drawBoard(weakest) {
    const tile = (item) => {
      const marked = Boolean(weakest) && collected.same(item, weakest);
      const others = collected.items.filter((other) => other !== item);
      const action = button("×", () => change(others), { class: "round", "aria-label": `Take ${nameOf(item)} out` });
      return card(item, { action, marked, badge: marked && "weakest" });
    };
    put(board, collected.items.length ? grid(collected.items.map(tile), "small") : emptyState("Start a look", "Add items from below, or describe one."));
  }

  function refresh() {
    const mine = ++turn;
    const items = collected.items.map(({ kind, id }) => ({ [kind]: id }));
    drawBoard();
    showScore(async () => {
      if (items.length < 2) return emptyState("No score yet", "An outfit needs two items.");
      const scored = await post("compat", { items, model, explain: true });
      if (mine === turn) drawBoard(scored.explanation.items[scored.explanation.weakest]);
      return explained(scored, change);
    });
    showSuggestions(async () => {
      if (!items.length) return null;
      const found = await post("complete", { items, model, k: 10 });
      const tile = (item) => card(item, { badge: percent(item.score), action: addButton(item, () => change(collected.items)) });
      return found.length > 0 && [
        h("div", { class: "title" }, h("h2", {}, "Complete the look"), h("span", { class: "muted" }, "with the score that each would give")),
        grid(found.map(tile), "small"),
      ];
    });
  }

  function describe(event) {
    event.preventDefault();
    const text = event.target.item.value.trim();
    if (text) collected.add({ kind: "text", id: text, title: text });
    event.target.reset();
    refresh();
  }

  refresh();
  return h("div", { class: "page" },
    h("div", { class: "title" },
      h("h1", {}, "Outfit"), button("Start again", () => change([]), { class: "quiet" }),
      h("div", { class: "end" }, switcher("Model", MODELS, model, (chosen) => {
        remember("outfit", { model: (model = chosen) });
        refresh();
      }))),
    h("div", { class: "outfit" },
      h("div", { class: "stack" }, board,
        h("form", { class: "row", onsubmit: describe },
          h("input", { name: "item", class: "grow", "aria-label": "Describe an item", placeholder: "Describe an item: black leather jacket", autocomplete: "off" }),
          h("button", {}, "Add"))),
      scorePanel,
      h("div", { class: "stack" }, suggestions, picker(totals, refresh))));
}

function explained({ score, reason, explanation }, change) {
  const { items, nodes, weakest, swap } = explanation;
  const without = nodes[weakest].score_without;
  const swapIn = () => change(items.map((item, place) => (place === weakest ? swap : item)));
  return [
    h("div", { class: "score" },
      h("div", { class: "dial" },
        svg("svg", { viewBox: "0 0 40 40", "aria-hidden": "true" },
          svg("circle", { cx: 20, cy: 20, r: 18 }),
          svg("circle", { cx: 20, cy: 20, r: 18, pathLength: 1, "stroke-dasharray": `${score} 1` })),
        h("output", { "aria-label": "The outfit’s score" }, percent(score))),
      h("div", {},
        h("h2", {}, reason ? "Cannot be worn" : score >= 0.7 ? "Goes together" : score >= 0.4 ? "Could work" : "An unlikely mix"),
        h("p", { class: "muted" }, reason ?? "The chance that a stylist chose it, rather than luck."))),
    h("p", {}, "The weakest item is ", h("strong", {}, nameOf(items[weakest])), ".",
      without != null && ` Without it the score is ${percent(without)}.`),
    swap && button(`Swap it for ${nameOf(swap)}: ${percent(swap.score)}`, swapIn),
    outfitGraph(explanation),
  ];
}

function picker(totals, added) {
  const asked = { kind: totals.product ? "product" : "garment", limit: 30 };
  const [list, choice] = [h("div"), h("span")];
  const [showList, showChoice] = [list, choice].map(loader);

  function refresh(changes) {
    Object.assign(asked, changes);
    showList(async () => {
      const { cards } = await get("items", asked);
      const tiles = cards.map((item) => card(item, { action: addButton(item, added) }));
      return tiles.length ? grid(tiles, "small") : emptyState("Nothing here", "Try other words, or add photos on the Browse page.");
    });
  }

  function choose(kind) {
    refresh({ kind, category: "" });
    showChoice(async () => h("select", { "aria-label": "Category", onchange: ({ target }) => refresh({ category: target.value }) },
      h("option", { value: "" }, "Any category"),
      (await get("facets", { kind })).categories.map(({ name }) => h("option", {}, name))));
  }

  let timer;
  function oninput({ target }) {
    clearTimeout(timer);
    timer = setTimeout(() => refresh({ text: target.value }), 250);
  }

  choose(asked.kind);
  return h("section", { "aria-label": "Items to add" },
    h("div", { class: "title" },
      h("h2", {}, "All items"),
      h("div", { class: "row end" },
        h("input", { type: "search", "aria-label": "Find an item", placeholder: "Title or id", oninput }), choice,
        totals.product > 0 && totals.garment > 0 && switcher("From", { product: "Products", garment: "Garments" }, asked.kind, choose))),
    list);
}
