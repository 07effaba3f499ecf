import { pictureUrl, post, postForm } from "./api.js";
import { card, colorAt, swatch } from "./cards.js";
import { button, capitalised, emptyState, filePicker, h, loader, percent, section, svg, switcher, takeDrops, toast } from "./dom.js";
import { anyGiven, filterControls, filtersIn, given } from "./filters.js";
import { byOffset, grid, pagedGrid } from "./grid.js";
import { remember, searchPhotos } from "./state.js";
import { labelOf } from "./words.js";

const EXAMPLES = ["black coat over a floral dress", "striped top and blue jeans", "coat with pockets", "brown bag"];
const HITS = 36;

export function search(query, { totals, vocabulary }) {
  const filters = filtersIn(query);
  // One of a sentence, the id of a stored photo, and the key of a photo that the browser keeps.
  let asked = Object.fromEntries(["text", "like", "photo"].filter((name) => query.get(name)).slice(0, 1).map((name) => [name, query.get(name)]));
  let shop = query.has("shop") || null;
  const results = h("div", { "aria-live": "polite" });
  const show = loader(results);
  const controls = filterControls(filters, vocabulary, () => ask(asked));
  const text = h("input", {
    type: "search", value: asked.text, "aria-label": "Describe a look", placeholder: "Describe a look, or drop a photo", maxlength: 500,
    "data-start": !query.size,
  });
  const modes = h("div", {}, switcher("Find", { looks: "Similar looks", shop: "Shop each garment" }, shop ? "shop" : "looks", (mode) => {
    shop = mode === "shop" || null;
    ask(asked);
  }));

  function ask(question) {
    remember("search", { ...question, shop, ...filters }, { push: question !== asked });
    asked = question;
    text.value = asked.text ?? text.value;
    refresh();
  }

  function refresh() {
    const [{ photo: key, ...words }, wanted] = [asked, given(filters)];
    modes.hidden = !totals.product || !(key || words.like);
    show(async () => {
      if (!key && !words.text && !words.like && !anyGiven(wanted)) return examples();
      const photo = key && (await searchPhotos.get(key));
      if (key && !photo) return emptyState("That photo is not in this browser", "Drop it here to search by it again.");
      const send = (route, page) => (photo ? postForm(`${route}/photo`, { photo, ...wanted, ...page }) : post(route, { ...words, ...wanted, ...page }));
      const picture = photo ? URL.createObjectURL(photo) : words.like && pictureUrl(words.like, 160);
      const nothing = emptyState("Nothing matches", "Try fewer words, or take a filter off.");
      if (picture && shop) {
        const sections = (await send("shop", { k: 6 })).map(({ understood, graph, hits }) =>
          section(capitalised(understood), hits.length > 0 && grid(hits.map((hit) => hitCard(hit, graph))))).filter(Boolean);
        return sections.length ? h("div", { class: "stack spacious" }, sections) : nothing;
      }
      let found;
      const load = byOffset(HITS, async (page) => (found = await send("search", page)).hits);
      const hits = await pagedGrid({ key, words, wanted }, load, (hit) => hitCard(hit, found.graph));
      return [understanding(found, picture), hits ?? nothing];
    });
  }

  const bySentence = (sentence) => ask(sentence.trim() ? { text: sentence.trim() } : {});
  const byPhoto = ([file]) =>
    searchPhotos.add(file).then((photo) => ((text.value = ""), ask({ photo })), () => toast("That is not a file that can be read."));
  const examples = () => h("div", { class: "row centred" }, h("span", { class: "muted" }, "Try"),
    EXAMPLES.map((sentence) => button(sentence, () => bySentence(sentence), { class: "chip" })));

  refresh();
  return takeDrops(h("div", { class: "page" },
    h("div", { class: "ask" },
      h("h1", {}, "Search"),
      h("form", { role: "search", class: "row", onsubmit: (event) => (event.preventDefault(), bySentence(text.value)) },
        text, h("button", { class: "primary" }, "Search"), filePicker("By photo", byPhoto)),
      h("div", { class: "row centred filters" }, controls.words, totals.product > 0 && controls.offer),
      controls.chips, modes),
    results), byPhoto);
}

const stylesOf = (graph) => new Map(graph.objects.map(({ id }, index) => [id, { "--color": colorAt(index) }]));
const namesOf = (graph) => new Map(graph.objects.map(({ id, category }) => [id, category.join(" or ") || "garment"]));

function understanding({ understood, graph, other_words }, picture) {
  const [styles, named] = [stylesOf(graph), namesOf(graph)];
  const object = (wanted) => h("span", { class: "chip wanted", style: styles.get(wanted.id) },
    [...wanted.color, ...wanted.all_colors].map((name) => swatch({ name })),
    h("strong", {}, wanted.absent && "no ", named.get(wanted.id)),
    [...wanted.color, ...wanted.all_colors, ...wanted.attributes.map(labelOf), ...[...wanted.not_colors, ...wanted.not_attributes.map(labelOf)].map((name) => `not ${name}`)].join(", "));
  const relation = ([subject, predicate, target]) =>
    h("span", { class: "chip" }, named.get(subject), h("em", {}, predicate === "has_part" ? "has" : predicate), named.get(target));
  return h("section", { class: "panel understood", "aria-label": "How the query was understood" },
    picture && h("img", { src: picture, alt: "The photo searched by", onerror: ({ target }) => target.remove() }),
    h("div", { class: "stack" },
      h("p", {}, h("small", {}, "Understood as"), h("q", {}, understood)),
      h("div", { class: "row" },
        graph.objects.map(object), graph.relations.map(relation),
        other_words.length > 0 && h("span", { class: "chip" }, h("em", {}, "other words"), other_words.join(", ")))));
}

function hitCard(hit, graph) {
  const [styles, named] = [stylesOf(graph), namesOf(graph)];
  const { image_id: image, width, height, matches } = hit;
  const box = ({ box: [left, top, right, bottom], object }) =>
    svg("rect", { x: left, y: top, width: right - left, height: bottom - top, rx: width / 80, style: styles.get(object) ?? {} });
  const picture = image && svg("svg", { viewBox: `0 0 ${width} ${height}`, class: "boxes", "aria-hidden": "true" },
    svg("image", { href: pictureUrl(image, 480), width, height }), matches.filter((match) => match.box).map(box));
  const line = (label, score, style = {}) => h("li", { style }, h("span", {}, label), h("span", {}, percent(score)));
  const more = h("ul", { class: "matches" },
    matches.map(({ object, wanted, score }) => line(wanted, score, styles.get(object))),
    hit.relations.filter(({ predicate }) => predicate !== "has_part")
      .map(({ subject, predicate, object, score }) => line(`${named.get(subject)} ${predicate} ${named.get(object)}`, score)),
    Object.entries(hit.similarities).map(([name, cosine]) => line(name === "embedding" ? "look" : name, cosine)));
  return card(hit, { picture: picture || undefined, badge: percent(hit.score), more });
}
