// Works through what `audit` finds. A choice is a correction, so the next audit leaves that product alone.

import { get, post } from "./api.js";
import { card } from "./cards.js";
import { button, counted, emptyState, h, loader, put, switcher, toast } from "./dom.js";
import { pagedGrid } from "./grid.js";
import { remember } from "./state.js";

const PROBLEMS = { "": "All", category: "Category", color: "Colour", duplicate: "Duplicates" };
const [LIMIT, PAGE] = [1000, 24];

export function audit(query, { totals, read_only }) {
  let problem = Object.hasOwn(PROBLEMS, query.get("problem")) ? query.get("problem") : "";
  const [results, total] = [h("div"), h("span", { class: "muted", role: "status" })];
  const show = loader(results);

  function refresh() {
    put(total);
    show(async () => {
      if (!totals.product) return emptyState("No products yet", "Load a catalogue with ", h("code", {}, "fgkg ingest products.csv"));
      const found = await get("audit", { problem, limit: LIMIT });
      put(total, found.length === LIMIT ? `The surest ${counted(LIMIT, "finding")}` : counted(found.length, "finding"));
      const load = async (start = 0) => ({ items: found.slice(start, start + PAGE), next: start + PAGE < found.length && start + PAGE });
      const key = (one) => `${one.problem} ${one.product.id}`;
      return (await pagedGrid({ audit: problem }, load, (one) => finding(one, read_only), { size: "findings", key }))
        ?? emptyState("Nothing to check", "No photo repeats another or contradicts its listing.");
    });
  }

  refresh();
  return h("div", { class: "page" },
    h("div", { class: "title" }, h("h1", {}, "Audit"), total,
      h("div", { class: "end" }, switcher("Problem", PROBLEMS, problem, (chosen) => (remember("audit", { problem: (problem = chosen) }), refresh())))),
    results);
}

function finding({ problem, score, product, other, stated, seen }, read_only) {
  const choices = h("div", { class: "row" });
  const offer = () => put(choices, button(`Change to ${seen}`, () => choose(seen), { class: "primary" }), button(`Keep ${stated}`, () => choose(stated)));

  async function choose(value) {
    choices.inert = true;
    await post("edits", { id: product.id, [problem]: value }).then(
      () => put(choices, h("span", { role: "status" }, `Saved as ${value}.`), button("Change", offer, { class: "quiet" })),
      ({ message }) => toast(message));
    choices.inert = false;
  }

  if (!other && !read_only) offer();
  return h("li", { class: "panel finding" },
    h("ul", { class: "grid small" }, [other, product].filter(Boolean).map((item) => card(item, { action: false, more: h("small", {}, item.id) }))),
    h("div", { class: "stack" },
      other ? h("p", {}, "These two have the same picture.")
        : h("p", {}, "Listed as ", h("strong", {}, stated), ", but the photo shows ", h("strong", {}, seen), "."),
      h("small", {}, score < 0.8 ? "Worth a look" : "Very likely"),
      choices));
}
