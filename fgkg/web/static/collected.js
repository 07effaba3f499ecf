// The outfit being put together. The browser keeps one for each collection.

import { toast } from "./dom.js";

let key;
export let items = [];
export const same = (one, other) => one.kind === other.kind && one.id === other.id;

export function open(collection) {
  key = `fgkg outfit ${collection}`;
  set(JSON.parse(localStorage.getItem(key) ?? "[]"));
}

export function set(chosen) {
  items = chosen.map(({ kind, id, title, category, image_id }) => ({ kind, id, title, category, image_id }));
  localStorage.setItem(key, JSON.stringify(items));
  const size = document.getElementById("outfit-size");
  size.textContent = items.length;
  size.hidden = !items.length;
}

export function add(item) {
  if (items.some((other) => same(item, other))) return toast("That is in the outfit already.");
  set([...items, item]);
  toast(`Added to the outfit: ${item.title ?? item.category ?? item.id}`);
}
