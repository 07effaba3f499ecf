import { get } from "./api.js";
import { audit } from "./audit.js";
import { browse } from "./browse.js";
import * as collected from "./collected.js";
import { cypher } from "./cypher.js";
import { capitalised, h, loaded, loader } from "./dom.js";
import { looks } from "./looks.js";
import { outfit } from "./outfit.js";
import { photo } from "./photo.js";
import { product } from "./product.js";
import { search } from "./search.js";
import { entry, pageLink, tab } from "./state.js";
import { useVocabulary } from "./words.js";

const PAGES = { browse, photo, product, search, outfit, looks, audit, cypher };
const main = document.querySelector("main");
const show = loader(main);
const root = document.documentElement;
let routing = 0;
let drawing = false;

function currentPage() {
  const [path, query] = location.hash.slice(2).split("?");
  return { name: Object.hasOwn(PAGES, path) ? path : "browse", query: new URLSearchParams(query) };
}

/** Each link in the header leads to its page as it was left. The Outfit link always leads to the collected items. */
function updateLinks() {
  const { name, query } = currentPage();
  if (!query.has("item")) tab.set(`address of ${name}`, location.hash);
  for (const link of document.querySelectorAll("nav a")) {
    link.href = tab.get(`address of ${link.dataset.page}`) || pageLink(link.dataset.page);
    link.ariaCurrent = link.dataset.page === (name === "product" ? "browse" : name) ? "page" : null;
  }
}

async function route(event) {
  const [{ name, query }, turn, scroll] = [currentPage(), ++routing, entry.get("scroll")];
  drawing = true;
  updateLinks();
  await show(async () => {
    const [overview, vocabulary] = await Promise.all([get("overview"), get("vocabulary")]);
    useVocabulary(vocabulary);
    showCollections(overview);
    await collected.open(overview.collection);
    return PAGES[name](query, { ...overview, vocabulary });
  });
  if (turn !== routing) return;
  const title = main.querySelector("[data-title]")?.dataset.title ?? capitalised(name);
  document.title = `${title} · fgkg`;
  if (event) (main.querySelector("[data-start]") ?? main).focus({ preventScroll: true });
  if (scroll) await loaded(main);
  if (turn !== routing) return;
  scrollTo(0, scroll ?? 0);
  if (!scroll) main.querySelector("[data-reveal]")?.scrollIntoView({ block: "nearest" });
  drawing = false;
}

function showCollections({ collection, collections }) {
  document.getElementById("collection").collection.placeholder = collection;
  const options = collections.slice(0, 1000).map((value) => h("option", { value }));
  document.getElementById("collections").replaceChildren(...options);
}

history.scrollRestoration = "manual"; // the browser would restore it before the page has its cards
let scrollTimer;
const keepScroll = () => drawing || entry.set("scroll", scrollY);
addEventListener("scroll", () => (clearTimeout(scrollTimer), (scrollTimer = setTimeout(keepScroll, 150))));
// A card can be clicked while the filters still load, and the place that was left then must count.
addEventListener("click", ({ target }) => (main.contains(target) ? entry.set("scroll", scrollY) : keepScroll()), { capture: true });
addEventListener("popstate", () => clearTimeout(scrollTimer)); // or it would write into the entry just returned to
addEventListener("beforeunload", keepScroll);
addEventListener("hashchange", route);
addEventListener("remembered", updateLinks);

// Without this, the browser would leave the app to show a file that is dropped beside its target.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

document.getElementById("skip").onclick = () => main.focus();

const collectionForm = document.getElementById("collection");
collectionForm.onchange = collectionForm.onsubmit = (event) => {
  event.preventDefault();
  const collection = collectionForm.collection.value.trim();
  if (collection) location.assign(`?${new URLSearchParams({ collection })}`);
};

root.dataset.theme = localStorage.getItem("fgkg theme") ?? "";
document.getElementById("theme").onclick = () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("fgkg theme", root.dataset.theme);
};

route();
