// Grids of cards that offer more, and that come back as long as they were after Back or a reload.

import { keyOf } from "./collected.js";
import { button, h, toast } from "./dom.js";
import { entry } from "./state.js";

const MAX_OFFSET = 5000;

export const grid = (cards, size = "") => h("ul", { class: `grid ${size}` }, cards);

/**
 * `load(cursor)` resolves to `{ items, next }`, and `tile(item)` draws one. `request` tells this list from others on the page.
 * An `endless` grid loads more as its end comes near. Resolves to null if there is nothing to show.
 */
export async function pagedGrid(request, load, tile, { size = "", endless = false, key = keyOf } = {}) {
  const [name, list, seen] = [`shown ${JSON.stringify(request)}`, grid([], size), new Set()];
  let next;

  async function loadNext() {
    const page = await load(next);
    for (const item of page.items) if (!seen.has(key(item)) && seen.add(key(item))) list.append(tile(item));
    next = page.next;
  }

  const wanted = entry.get(name) ?? 0;
  do await loadNext();
  while (next && seen.size < wanted);
  if (!seen.size) return null;

  const more = button("Show more", async () => {
    more.disabled = true;
    const loadedMore = await loadNext().then(() => true, ({ message }) => toast(message));
    if (list.isConnected) entry.set(name, seen.size);
    Object.assign(more, { disabled: false, hidden: !next });
    // Observing anew reports the button again if it is still in view.
    if (endless && loadedMore) (observer.disconnect(), observer.observe(more));
  }, { class: "more", hidden: !next });
  const observer = new IntersectionObserver(([end]) => end.isIntersecting && more.click(), { rootMargin: "600px" });
  if (endless) observer.observe(more);
  return [list, more];
}

/** A `load` for a ranked list, where `best(k)` resolves to the first k. */
export const ranked = (step, limit, best) => async (k = step) => {
  const items = await best(k);
  return { items, next: items.length >= k && k < limit ? Math.min(k + step, limit) : null };
};

/** A `load` for a list that pages by offset, where `page({ k, offset })` resolves to its items. */
export const byOffset = (k, page) => async (offset = 0) => {
  const items = await page({ k, offset });
  return { items, next: items.length === k && offset + k <= MAX_OFFSET ? offset + k : null };
};
