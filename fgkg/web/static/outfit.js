import { get, post } from "./api.js";
import { itemGrid } from "./browse.js";
import { addButton, card, nameOf, thumbnail } from "./cards.js";
import * as collected from "./collected.js";
import { asRequest, distinct, itemOf, keyOf } from "./collected.js";
import { button, capitalised, counted, emptyState, h, loader, percent, put, searchBox, section, svg, switcher, toast } from "./dom.js";
import { anyGiven, filterControls, filtersIn, given } from "./filters.js";
import { grid, pagedGrid, ranked } from "./grid.js";
import { outfitGraph } from "./outfit-graph.js";
import { entry, pageLink, remember } from "./state.js";

const MODELS = { pairnet: "PairNet", ngnn: "NGNN", hypergraph: "Hypergraph" };
const MAX_UNDO_STEPS = 20;

/** The page works on the collected items, unless its address lists an outfit of its own, such as the one in a photo. */
export function outfit(query, { collection, totals, read_only, vocabulary }) {
  const [filters, inAddress] = [filtersIn(query), query.has("item")];
  const state = {
    model: [query.get("model"), localStorage.getItem("fgkg model"), "pairnet"].find((name) => Object.hasOwn(MODELS, name)),
    from: ["product", "garment"].find((kind) => kind === query.get("from")) ?? (totals.product ? "product" : "garment"),
    find: query.get("find") ?? "",
    only: query.get("only") ?? "",
    item: query.getAll("item"),
  };
  const keep = (changes) => remember("outfit", { ...Object.assign(state, changes), ...filters });
  const read = inAddress ? () => state.item.filter((key) => /^(product|garment|text):./.test(key)).map(itemOf) : collected.read;
  // The dash keeps an emptied outfit apart from the collected items.
  const write = inAddress ? (items) => keep({ item: items.length ? distinct(items).map(keyOf) : ["-"] }) : collected.write;

  const board = h("section", { "aria-label": "The outfit" });
  const scorePanel = h("section", { class: "panel score-panel", "aria-label": "Score", "aria-live": "polite" });
  const suggestions = h("div");
  const [showBoard, showScore, showSuggestions] = [board, scorePanel, suggestions].map((element) => loader(element));
  const controls = filterControls(filters, vocabulary, () => (keep(), suggest()));
  const suggesting = section("Complete the look",
    [h("div", { class: "row filters" }, controls.words, totals.product > 0 && controls.offer.slice(0, -1)), controls.chips, suggestions],
    { label: "Suggestions", note: "with the score that each would give" });
  const undo = button("Undo", () => {
    const [last, ...earlier] = entry.get("undo");
    entry.set("undo", earlier);
    write(last);
    refresh();
  }, { class: "quiet" });
  const saving = h("form", { class: "row", onsubmit: (event) => (event.preventDefault(), save(event.target).catch(({ message }) => toast(message))) },
    h("input", { class: "grow", "aria-label": "The outfit’s name", placeholder: "Name this outfit", autocomplete: "off", maxlength: 100 }),
    h("button", {}, "Save"));
  let current; // resolves to the cards of the items that still exist

  function change(items) {
    if (items.length > collected.MAX_ITEMS) return toast(`An outfit holds at most ${collected.MAX_ITEMS} items.`);
    entry.set("undo", [read(), ...(entry.get("undo") ?? [])].slice(0, MAX_UNDO_STEPS));
    write(items);
    refresh();
  }

  const add = (item) =>
    read().some((other) => keyOf(other) === keyOf(item)) ? toast("That is in the outfit already.") : change([...read(), item]);

  function refresh() {
    const listed = read();
    const mine = (current = collected.cardsOf(listed).then((cards) => distinct(listed.map((item) => cards.get(keyOf(item))).filter(Boolean))));
    undo.hidden = !entry.get("undo")?.length;
    suggesting.hidden = !listed.length;
    saving.hidden = read_only || listed.length < 2;
    const drawn = showBoard(async () => tiles(await mine));
    showScore(async () => {
      const items = await mine;
      if (items.length < 2) return emptyState("No score yet", "An outfit needs two items.");
      const scored = await post("compat", { items: asRequest(items), model: state.model, explain: true });
      const weakest = scored.explanation.items[scored.explanation.weakest];
      await drawn;
      if (mine === current) showBoard(async () => tiles(items, weakest));
      return explained(scored, (swap) => change(items.map((item) => (keyOf(item) === keyOf(weakest) ? swap : item))));
    });
    suggest();
  }

  function tiles(items, weakest) {
    const tile = (item) => {
      const marked = Boolean(weakest) && keyOf(item) === keyOf(weakest);
      const takeOut = () => change(items.filter((other) => other !== item));
      const action = button("×", takeOut, { class: "round", "aria-label": `Take ${nameOf(item)} out` });
      return card(item, { action, marked, badge: marked && "weakest" });
    };
    return items.length ? grid(items.map(tile), "small") : emptyState("Start a look", "Add items from below, or describe one.");
  }

  function suggest() {
    const wanted = given(filters);
    showSuggestions(async () => {
      const request = { items: asRequest(await current), model: state.model, ...wanted };
      if (!request.items.length) return null;
      const rated = new Map((await get("ratings")).filter(({ item_collection }) => item_collection === collection).map(({ item, liked }) => [item, liked]));
      const rate = (id, rating) => post("ratings", { id, rating }).then(suggest, ({ message }) => toast(message));
      const opinions = (item) => !read_only && h("span", { class: "row opinions" },
        button("Like", () => rate(item.id, rated.get(item.id) ? "none" : "like"),
          { class: "quiet", "aria-pressed": String(rated.get(item.id) === true), "aria-label": `Like ${nameOf(item)}` }),
        button("Not this", () => rate(item.id, "dislike"), { class: "quiet", "aria-label": `Never suggest ${nameOf(item)}` }));
      const tile = (item) => card(item, { badge: percent(item.score), action: addButton(item, { add }), more: opinions(item) });
      const disliked = [...rated].filter(([, liked]) => !liked).map(([id]) => id);
      const bringBack = disliked.length > 0 && !read_only && h("p", { class: "row muted" }, `${counted(disliked.length, "item")} that you turned down ${disliked.length === 1 ? "is" : "are"} left out.`,
        button("Bring back the last", () => rate(disliked[0], "none"), { class: "quiet" }));
      const found = await pagedGrid(request, ranked(12, 200, (k) => post("complete", { ...request, k })), tile, { size: "small" });
      return [found ?? emptyState("Nothing to add", anyGiven(wanted) ? "Take a filter off." : "The look lacks nothing that this collection has."), bringBack];
    });
  }

  function describe(event) {
    event.preventDefault();
    const text = event.target.querySelector("input").value.trim();
    if (text) add({ kind: "text", id: text });
    event.target.reset();
  }

  async function save(form) {
    const [id, items] = [form.querySelector("input").value.trim() || null, await current];
    if (items.some(({ kind }) => kind === "text")) return toast("A described item cannot be saved. Take it out first.");
    const following = id ? await get("outfits", { after: [...id].slice(0, -1).join(""), limit: 1000 }) : [];
    if (following.some((other) => other.id === id) && !confirm(`Replace the saved outfit “${id}”?`)) return;
    await post("outfits", { items: asRequest(items), id });
    toast("Saved. It is on the Looks page.");
  }

  function chooseModel(model) {
    localStorage.setItem("fgkg model", model);
    keep({ model });
    refresh();
  }

  const kept = collected.read().length;
  refresh();
  return h("div", { class: "page", oncollectedelsewhere: () => inAddress || refresh() },
    h("div", { class: "title" },
      h("h1", {}, "Outfit"), button("Start again", () => change([]), { class: "quiet" }), undo,
      h("div", { class: "end" }, switcher("Model", MODELS, state.model, chooseModel))),
    inAddress && kept > 0 && h("p", { class: "notice" },
      `The ${counted(kept, "item")} that you collected ${kept === 1 ? "is" : "are"} kept apart from this outfit. `,
      h("a", { href: pageLink("outfit") }, "Back to your own")),
    h("div", { class: "outfit" },
      h("div", { class: "stack" }, board,
        h("div", { class: "outfit-forms" },
          h("form", { class: "row", onsubmit: describe },
            h("input", { class: "grow", "aria-label": "Describe an item", placeholder: "Describe an item: black leather jacket", autocomplete: "off", maxlength: 300 }),
            h("button", {}, "Add")),
          saving)),
      scorePanel,
      h("div", { class: "stack spacious" }, suggesting, picker(state, keep, totals, add))));
}

function explained({ score, reason, explanation }, swapIn) {
  const { items, nodes, weakest, swap, clashing, reasons } = explanation;
  const without = nodes[weakest].score_without;
  return [
    h("div", { class: "score" },
      h("div", { class: "dial" },
        svg("svg", { viewBox: "0 0 40 40", "aria-hidden": "true" },
          svg("circle", { cx: 20, cy: 20, r: 18 }),
          svg("circle", { cx: 20, cy: 20, r: 18, pathLength: 1, "stroke-dasharray": `${score} 1` })),
        h("output", { "aria-label": "The outfit’s score" }, percent(score))),
      h("div", {},
        h("h2", {}, reason ? "Cannot be worn" : score >= 0.7 ? "Goes together" : score >= 0.4 ? "Could work" : "An unlikely mix"),
        h("p", { class: "muted" }, reason ? `${capitalised(reason.split(":")[0])}.` : "The chance that a stylist chose it, rather than luck."))),
    reason && h("ul", { class: "stack", "aria-label": "Clashing items" },
      clashing.map((at) => h("li", { class: "mention" }, thumbnail(items[at]), nameOf(items[at])))),
    reasons.length > 0 && h("ul", { class: "reasons", "aria-label": "What works and what does not" },
      reasons.map(({ text, works }) => h("li", { class: works ? "works" : "fails" }, `${capitalised(text)}.`))),
    h("p", {}, "The weakest item is ", h("strong", {}, nameOf(items[weakest])), ".",
      without != null && ` Without it the score is ${percent(without)}.`),
    swap && button([thumbnail(swap), h("span", {}, "Swap it for ", h("strong", {}, nameOf(swap)), h("small", {}, `The score becomes ${percent(swap.score)}`))],
      () => swapIn(swap), { class: "mention swap" }),
    outfitGraph(explanation),
  ];
}

function picker(state, keep, totals, add) {
  const [list, choice] = [h("div"), h("span")];
  const [showList, showChoice] = [loader(list), loader(choice)];
  const tile = (item) => card(item, { action: addButton(item, { add }) });

  function drawList() {
    const asked = { kind: state.from, text: state.find, category: state.only, limit: 30 };
    showList(async () => (await itemGrid(asked, tile, { size: "small" })) ?? emptyState("Nothing here", "Try other words, or add photos on the Browse page."));
  }

  function drawChoice() {
    showChoice(async () => h("select", { "aria-label": "Category", onchange: ({ target }) => (keep({ only: target.value }), drawList()) },
      h("option", { value: "" }, "Any category"),
      (await get("facets", { kind: state.from })).categories.map(({ name }) => h("option", { selected: name === state.only }, name))));
  }

  drawList();
  drawChoice();
  return section("All items", list, {
    label: "Items to add",
    controls: [
      searchBox("Find by id or title", state.find, (find) => (keep({ find }), drawList())), choice,
      totals.product > 0 && totals.garment > 0 &&
        switcher("From", { product: "Products", garment: "Garments" }, state.from, (from) => (keep({ from, only: "" }), drawList(), drawChoice())),
    ],
  });
}
