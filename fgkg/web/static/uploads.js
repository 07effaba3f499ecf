// Sends photos a few at a time, and shows how far it has got. It carries on while other pages are open.

import { pageLink, pictureUrl, postForm } from "./api.js";
import { button, counted, h, put } from "./dom.js";

const AT_ONCE = 4;
const MAX_BYTES = 99e6;
const THUMBNAILS = 12;

const waiting = [];
let running = false;
let [total, added, failed] = [0, 0, 0];

const summary = h("strong", { role: "status" });
const bar = h("progress", { "aria-label": "Photos read" });
const thumbnails = h("div", { class: "thumbnails" });
const failures = h("ul", { class: "failures" });
const close = button("", () => (running ? (total -= waiting.splice(0).length) : (tray.hidden = true)));

export const tray = h("section", { class: "panel tray", hidden: true, "aria-label": "Uploads" },
  h("div", { class: "row" }, summary, bar, close), thumbnails, failures);

function showProgress() {
  const outcome = `Added ${counted(added, "photo")}${failed ? `, skipped ${failed}` : ""}`;
  summary.textContent = running ? `Reading photos: ${added + failed} of ${total}` : outcome;
  Object.assign(bar, { max: total || 1, value: added + failed });
  close.textContent = running ? "Stop" : "Close";
}

function record({ name, scene, error }) {
  if (error) {
    failed += 1;
    return failures.append(h("li", { class: "problem" }, `${name}: ${error}`));
  }
  added += 1;
  const picture = h("img", { src: pictureUrl(scene.id, 160), alt: name });
  thumbnails.prepend(h("a", { href: pageLink("photo", { id: scene.id }) }, picture));
  thumbnails.children[THUMBNAILS]?.remove();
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

/** The tray sends the event `uploaded` when all are done. */
export async function upload(files) {
  if (!running) {
    [total, added, failed] = [0, 0, 0];
    [thumbnails, failures].forEach((list) => put(list));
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
