import { get, post, remove } from "./api.js";
import { card } from "./cards.js";
import * as collected from "./collected.js";
import { asRequest, keyOf } from "./collected.js";
import { button, counted, emptyState, h, loader, percent, switcher, toast } from "./dom.js";
import { filterControls, filtersIn, given } from "./filters.js";
import { grid, pagedGrid, ranked } from "./grid.js";
import { pageLink, remember } from "./state.js";

const VIEWS = { suggested: "Suggested", saved: "Saved" };
const SAVED_PAGE = 20;

export function looks(query, { totals, read_only, vocabulary }) {
  const filters = filtersIn(query);
  const state = { view: query.get("view") === "saved" ? "saved" : "suggested", occasion: query.get("occasion") ?? "", around: query.has("around") || null };
  const results = h("div", { "aria-live": "polite" });
  const show = loader(results);
  const controls = filterControls(filters, vocabulary, () => change({}));
  const occasion = h("input", {
    type: "search", value: state.occasion, class: "grow", "aria-label": "Occasion", placeholder: "An occasion: office, beach, cold weather", maxlength: 200,
  });
  const { length } = collected.read();
  const form = h("div", { class: "stack look-form" },
    h("form", { class: "row", onsubmit: (event) => (event.preventDefault(), change({})) }, occasion, h("button", { class: "primary" }, "Make looks")),
    h("div", { class: "row filters" }, controls.words, totals.product > 0 && controls.offer.slice(0, -1),
      length > 0 && h("label", {},
        h("input", { type: "checkbox", checked: state.around, onchange: ({ target }) => change({ around: target.checked || null }) }),
        `Around the ${counted(length, "item")} that you collected`)),
    controls.chips);

  function change(changes) {
    remember("looks", { ...Object.assign(state, changes, { occasion: occasion.value.trim() }), ...filters });
    refresh();
  }

  function refresh() {
    form.hidden = state.view === "saved";
    const request = { ...given(filters), occasion: state.occasion || null, items: state.around ? asRequest(collected.read()) : [] };
    show(async () => state.view === "saved"
      ? (await savedLooks(read_only, refresh)) ?? emptyState("No saved outfits", "Save a suggested look, or your own on the Outfit page.")
      : (await suggestedLooks(request, read_only)) ?? emptyState("No looks", "Take a filter off, or add clothes that make a whole outfit."));
  }

  refresh();
  return h("div", { class: "page" },
    h("div", { class: "title" }, h("h1", {}, "Looks"), h("div", { class: "end" }, switcher("Show", VIEWS, state.view, (view) => change({ view })))),
    form, results);
}

/** Whole outfits for a request to the API, or null if there are none. */
export function suggestedLooks(request, read_only, step = 6) {
  async function save({ target }, items) {
    target.disabled = true;
    await post("outfits", { items: asRequest(items) }).then(() => (target.textContent = "Saved"), ({ message }) => ((target.disabled = false), toast(message)));
  }
  const tile = ({ items, score, lacks }) => look(items, percent(score), lacks.length > 0 && `No ${lacks.join(" or ")} to go with it`,
    !read_only && items.every(({ kind }) => kind !== "text") && button("Save", (event) => save(event, items)));
  const load = ranked(step, 60, (k) => post("looks", { ...request, k }));
  return pagedGrid(request, load, tile, { size: "looks", key: ({ items }) => items.map(keyOf).sort().join() });
}

function savedLooks(read_only, changed) {
  async function load(after) {
    const items = await get("outfits", { after, limit: SAVED_PAGE });
    return { items, next: items.length === SAVED_PAGE && items.at(-1).id };
  }
  const discard = (id) => confirm("Delete this outfit? Its items stay.") &&
    remove(`outfits/${encodeURIComponent(id)}`).then(changed, ({ message }) => toast(message));
  // An outfit that was saved without a name has a digest for its id.
  const tile = ({ id, items, absent }) => look(items, /^[0-9a-f]{24}$/.test(id) ? "Unnamed" : id,
    absent.length > 0 && `${counted(absent.length, "more item")} not in the collection now`,
    !read_only && button("Delete", () => discard(id), { class: "quiet" }));
  return pagedGrid("saved", load, tile, { size: "looks" });
}

const look = (items, heading, note, action) =>
  h("li", { class: "panel look" },
    h("div", { class: "title" }, h("h2", {}, heading), note && h("span", { class: "muted" }, note),
      h("span", { class: "row actions" }, h("a", { class: "button", href: pageLink("outfit", { item: items.map(keyOf) }) }, "Open"), action)),
    grid(items.map((item) => card(item, { action: false })), "small"));
