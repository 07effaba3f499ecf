// Every element is built here, and strings become text nodes, so no title or file name can turn into markup.

function fill(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const [key, item] of Object.entries(value)) element.style.setProperty(key, item);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

/** Replaces the children. Those that are false, null or undefined are left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const h = (tag, properties = {}, ...children) => fill(document.createElement(tag), properties, children);

export const svg = (tag, properties = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

export const button = (label, onclick, properties = {}) => h("button", { type: "button", onclick, ...properties }, label);

export const percent = (share) => `${Math.round(100 * share)}%`;
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
export const isWide = () => matchMedia("(min-width: 761px)").matches;
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const errorBox = (error) => h("p", { class: "problem", role: "alert" }, error.message);
export const emptyState = (title, ...text) => h("div", { class: "blank" }, h("h2", {}, title), h("p", {}, text));

/** A row of radio buttons. `options` maps each value to its label. */
export function switcher(name, options, chosen, onchange) {
  return h("div", { class: "switcher", role: "radiogroup", "aria-label": name },
    Object.entries(options).map(([value, label]) =>
      h("label", {},
        h("input", { type: "radio", name, value, checked: value === chosen, onchange: () => onchange(value) }),
        label)));
}

/** A titled part of a page, or nothing if it has no content. */
export const section = (title, content, { label = title, note, controls } = {}) =>
  content && h("section", { "aria-label": label },
    h("div", { class: "title" }, h("h2", {}, title), note && h("span", { class: "muted" }, note), controls && h("div", { class: "row end" }, controls)),
    content);

/** Calls `typed(text)` when typing pauses. */
export function searchBox(label, value, typed) {
  let timer;
  function oninput({ target }) {
    clearTimeout(timer);
    timer = setTimeout(() => target.isConnected && typed(target.value.trim()), 250);
  }
  return h("input", { type: "search", value, "aria-label": label, placeholder: label, maxlength: 200, oninput });
}

/**
 * Gives `show(make)`, which fills the element with what `make` resolves to, unless a later call overtook it.
 * Meanwhile its controls stand for stale data, so they wait, unless they are `usable` whatever the data.
 */
export function loader(element, { usable = false } = {}) {
  let latest = 0;
  return async (make) => {
    const turn = ++latest;
    const hadFocus = element.contains(document.activeElement);
    element.setAttribute("aria-busy", "true");
    element.inert = !usable;
    const content = await make().catch(errorBox);
    if (turn !== latest) return;
    const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
    element.inert = false;
    put(element, content).removeAttribute("aria-busy");
    if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
    else if (hadFocus && document.activeElement === document.body) Object.assign(element, { tabIndex: -1 }).focus({ preventScroll: true });
    dispatchEvent(new Event("filled"));
  };
}

/** Resolves when nothing in the element is loading any more. */
export async function loaded(element) {
  while (element.querySelector("[aria-busy]")) await new Promise((resolve) => addEventListener("filled", resolve, { once: true }));
}

let toastTimer;
export function toast(message) {
  const element = document.getElementById("toast");
  element.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), 4000);
}

/** Calls `receive(files)` for files dropped anywhere on the element. */
export function takeDrops(element, receive) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  element.addEventListener("dragover", (event) => element.classList.toggle("dropping", hasFiles(event)));
  element.addEventListener("dragleave", () => element.classList.remove("dropping"));
  element.addEventListener("drop", (event) => {
    element.classList.remove("dropping");
    if (hasFiles(event)) receive([...event.dataTransfer.files]);
  });
  return element;
}

export function filePicker(label, receive, { multiple = false, primary = false } = {}) {
  const onchange = ({ target }) => {
    if (target.files.length) receive([...target.files]);
    target.value = "";
  };
  return h("label", { class: primary ? "button primary" : "button" }, label,
    h("input", { type: "file", accept: "image/*,.heic,.heif", multiple, class: "unseen", onchange }));
}
