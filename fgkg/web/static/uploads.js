// Sends photos a few at a time, and shows how far it has got. It carries on while other pages are open.

import { pictureUrl, post, postForm } from "./api.js";
import { button, counted, h, put } from "./dom.js";
import { pageLink } from "./state.js";

const AT_ONCE = 4;
const MAX_BYTES = 99e6;
const THUMBNAILS = 12;

const waiting = [];
let running = false;
let [total, failed] = [0, 0];
let stored = []; // the id and name of each photo that was stored, and whether it was new

const summary = h("strong", { role: "status" });
const bar = h("progress", { "aria-label": "Photos read" });
const thumbnails = h("div", { class: "thumbnails" });
const failures = h("ul", { class: "failures" });
const close = button("", () => (running ? (total -= waiting.splice(0).length) : (tray.hidden = true)), { class: "end" });

export const tray = h("section", { class: "panel tray", hidden: true, "aria-label": "Uploads" },
  h("div", { class: "row" }, summary, bar, close), thumbnails, failures);

function showProgress() {
  const added = stored.filter((photo) => photo.added).length;
  const known = stored.length - added;
  const outcome = [
    `Added ${added ? counted(added, "photo") : "no photos"}`, known > 0 && `${known} ${known === 1 ? "was" : "were"} already there`, failed > 0 && `skipped ${failed}`,
  ];
  summary.textContent = running ? `Reading photos: ${stored.length + failed} of ${total}` : outcome.filter(Boolean).join(", ");
  Object.assign(bar, { max: total || 1, value: stored.length + failed, hidden: !running });
  close.textContent = running ? "Stop" : "Close";
  put(thumbnails, stored.slice(-THUMBNAILS).reverse().map(({ id, name }) =>
    h("a", { href: pageLink("photo", { id }) }, h("img", { src: pictureUrl(id, 160), alt: name }))));
}

function record({ name, scene, error, added }) {
  if (!error) return stored.push({ id: scene.id, name, added });
  failed += 1;
  failures.append(h("li", { class: "problem" }, `${name}: ${error}`));
}

function nextBatch() {
  const batch = [waiting.shift()];
  const fits = (file) => batch.reduce((bytes, { size }) => bytes + size, file.size) <= MAX_BYTES;
  while (batch.length < AT_ONCE && waiting.length && fits(waiting[0])) batch.push(waiting.shift());
  return batch;
}

async function send(photos) {
  if (photos[0].size > MAX_BYTES) throw new Error(`over ${MAX_BYTES / 1e6} MB`);
  // A dropped folder looks like a file, and cannot be read.
  await photos[0].slice(0, 1).arrayBuffer().catch(() => Promise.reject(new Error("not a file that can be read")));
  return postForm("photos", { photos });
}

/** Takes out the photos that have been deleted since. */
export async function refreshTray() {
  const ids = stored.slice(-1000).map(({ id }) => id);
  if (running || !ids.length) return;
  const cards = await post("cards", { ids }).catch(() => ids);
  if (running) return;
  stored = stored.filter(({ id }) => cards[ids.indexOf(id)] !== null);
  total = stored.length + failed;
  tray.hidden ||= !total;
  showProgress();
}

addEventListener("beforeunload", (event) => running && event.preventDefault());

/** The tray sends the event `uploaded` when all are done. */
export async function upload(files) {
  if (!running) {
    [total, failed, stored] = [0, 0, []];
    put(failures);
  }
  waiting.push(...files);
  total += files.length;
  tray.hidden = false;
  if (running) return showProgress();
  running = true;
  while (waiting.length) {
    showProgress();
    const photos = nextBatch();
    const results = await send(photos).catch(({ message }) => photos.map(({ name }) => ({ name, error: message })));
    results.forEach(record);
  }
  running = false;
  showProgress();
  tray.dispatchEvent(new Event("uploaded", { bubbles: true }));
}
