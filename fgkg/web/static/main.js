import { get } from "./api.js";
import * as collected from "./collected.js";
import { browse } from "./browse.js";
import { cypher } from "./cypher.js";
import { h, loader } from "./dom.js";
import { outfit } from "./outfit.js";
import { photo } from "./photo.js";
import { search } from "./search.js";

const PAGES = { browse, photo, search, outfit, cypher };
const main = document.querySelector("main");
const show = loader(main);
const root = document.documentElement;

async function route() {
  const [path, query] = location.hash.slice(2).split("?");
  const name = Object.hasOwn(PAGES, path) ? path : "browse";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  }
  document.title = `${name[0].toUpperCase()}${name.slice(1)} · fgkg`;
  await show(async () => {
    const overview = await get("overview");
    showCollections(overview);
    collected.open(overview.collection);
    return PAGES[name](new URLSearchParams(query), overview);
  });
}

function showCollections({ collection, collections }) {
  document.getElementById("collection").collection.placeholder = collection;
  const options = collections.slice(0, 1000).map((value) => h("option", { value }));
  document.getElementById("collections").replaceChildren(...options);
}

addEventListener("hashchange", async () => {
  await route();
  scrollTo(0, 0);
  (main.querySelector("[data-start]") ?? main).focus({ preventScroll: true });
});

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
