import { get, pictureUrl, post, postForm, remember } from "./api.js";
import { card, grid, colorAt, swatch } from "./cards.js";
import { emptyState, button, counted, filePicker, h, loader, percent, svg, takeDrops } from "./dom.js";

const EXAMPLES = ["black coat over a floral dress", "striped top and blue jeans", "coat with pockets", "brown bag"];
const HITS = 36;

export async function search(query, { totals }) {
  const { garments } = await get("vocabulary");
  const results = h("div", { "aria-live": "polite" });
  const show = loader(results);
  const text = h("input", {
    type: "search", value: query.get("text"), "aria-label": "Describe a look", placeholder: "Describe a look, or drop a photo", "data-start": true,
  });
  const category = h("select", { "aria-label": "Category" }, h("option", { value: "" }, "Any category"), garments.map((name) => h("option", {}, name)));
  const price = h("input", { type: "number", min: 0, step: "any", "aria-label": "Highest price", placeholder: "Highest price" });
  const stock = h("input", { type: "checkbox" });
  let asked = {};

  /** By `text`, by the stored photo `like`, or by the file `photo`. */
  function ask(question) {
    asked = question;
    const { photo, ...words } = asked;
    if (results.isConnected) remember("search", words);
    const limits = { k: HITS };
    if (category.value) limits.category = [category.value];
    if (price.value) limits.max_price = Number(price.value);
    if (stock.checked) limits.in_stock = true;
    if (!photo && !words.text && !words.like && !category.value) return show(async () => examples());
    show(async () => {
      const found = await (photo ? postForm("search/photo", { photo, ...limits }) : post("search", { ...words, ...limits }));
      return answer(found, photo ? URL.createObjectURL(photo) : words.like && pictureUrl(words.like, 160));
    });
  }

  const bySentence = (sentence) => ask({ text: (text.value = sentence).trim() || null });
  const byPhoto = ([photo]) => ((text.value = ""), ask({ photo }));
  const examples = () => h("div", { class: "row centred" }, h("span", { class: "muted" }, "Try"),
    EXAMPLES.map((sentence) => button(sentence, () => bySentence(sentence), { class: "chip" })));

  ask(query.get("like") ? { like: query.get("like") } : { text: query.get("text") });
  return takeDrops(h("div", { class: "page" },
    h("div", { class: "ask" },
      h("h1", {}, "Search"),
      h("form", { role: "search", class: "row", onsubmit: (event) => (event.preventDefault(), bySentence(text.value)) },
        text, h("button", { class: "primary" }, "Search"), filePicker("By photo", byPhoto)),
      h("div", { class: "row centred", onchange: () => ask(asked) },
        category, totals.product > 0 && [price, h("label", {}, stock, "In stock")])),
    results), byPhoto);
}

function answer({ understood, graph, other_words, hits }, picture) {
  const styles = new Map(graph.objects.map(({ id }, index) => [id, { "--color": colorAt(index) }]));
  const named = new Map(graph.objects.map(({ id, category }) => [id, category.join(" or ") || "garment"]));
  const object = (wanted) => h("span", { class: "chip wanted", style: styles.get(wanted.id) },
    [...wanted.color, ...wanted.all_colors].map((name) => swatch({ name })),
    h("strong", {}, wanted.absent && "no ", named.get(wanted.id)),
    [...wanted.color, ...wanted.all_colors, ...wanted.attributes, ...[...wanted.not_colors, ...wanted.not_attributes].map((name) => `not ${name}`)].join(", "));
  const relation = ([subject, predicate, target]) =>
    h("span", { class: "chip" }, named.get(subject), h("em", {}, predicate === "has_part" ? "has" : predicate), named.get(target));
  return [
    h("section", { class: "panel understood", "aria-label": "How the query was understood" },
      picture && h("img", { src: picture, alt: "The photo searched by", onerror: ({ target }) => target.remove() }),
      h("div", { class: "stack" },
        h("p", {}, h("small", {}, "Understood as"), h("q", {}, understood)),
        h("div", { class: "row" },
          graph.objects.map(object), graph.relations.map(relation),
          other_words.length > 0 && h("span", { class: "chip" }, h("em", {}, "by look"), other_words.join(", ")))),
      h("span", { class: "muted end" }, counted(hits.length, "result"))),
    hits.length ? grid(hits.map((hit) => hitCard(hit, styles, named))) : emptyState("Nothing matches", "Try fewer words, or take a filter off."),
  ];
}

function hitCard(hit, styles, named) {
  const { image, width, height, matches } = hit;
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
  const item = { ...hit, image_id: image, title: hit.title ?? hit.path?.split(/[\\/]/).pop() };
  return card(item, { picture: picture || undefined, badge: percent(hit.score), more });
}
