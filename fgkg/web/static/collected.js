// The items collected for an outfit. The browser keeps one list for each collection, which all its tabs share.

import { post } from "./api.js";
import { toast } from "./dom.js";

export const MAX_ITEMS = 100;
let key;

export const keyOf = ({ kind, id }) => `${kind}:${id}`;
export const itemOf = (text) => ({ kind: text.split(":")[0], id: text.slice(text.indexOf(":") + 1) });
export const distinct = (items) => [...new Map(items.map((item) => [keyOf(item), item])).values()];
export const asRequest = (items) => items.map(({ kind, id }) => ({ [kind]: id }));
export const read = () => JSON.parse(localStorage.getItem(key) ?? "[]");

export function write(items) {
  localStorage.setItem(key, JSON.stringify(distinct(items).map(({ kind, id }) => ({ kind, id }))));
  showCount();
}

function showCount() {
  const { length } = read();
  Object.assign(document.getElementById("outfit-size"), { textContent: length, hidden: !length });
}

/** Each item's card as the graph has it now, by the item's key. One that was deleted or rejected has null. */
export async function cardsOf(items) {
  const stored = items.filter(({ kind }) => kind !== "text");
  const cards = stored.length ? await post("cards", { ids: stored.map(({ id }) => id) }) : [];
  const texts = items.filter(({ kind }) => kind === "text").map((item) => [keyOf(item), { ...item, title: item.id }]);
  return new Map([...texts, ...stored.map((item, at) => [keyOf(item), cards[at]])]);
}

/** Opens a collection's list, and takes out what has left the graph. */
export async function open(collection) {
  key = `fgkg outfit ${collection}`;
  const cards = await cardsOf(read());
  // Read again, since another tab may have added to it meanwhile.
  write(read().map((item) => (cards.has(keyOf(item)) ? cards.get(keyOf(item)) : item)).filter(Boolean));
}

export function add(item) {
  const items = read();
  if (items.some((other) => keyOf(other) === keyOf(item))) return toast("That is in the outfit already.");
  if (items.length >= MAX_ITEMS) return toast(`An outfit holds at most ${MAX_ITEMS} items.`);
  write([...items, item]);
  toast(`Added to the outfit: ${item.title ?? item.category ?? item.id}`);
}

addEventListener("storage", (event) => {
  if (event.key !== key) return;
  showCount();
  document.querySelector(".page")?.dispatchEvent(new Event("collectedelsewhere"));
});
