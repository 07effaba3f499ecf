// The vocabulary's names, as a shopper would read them.

let vocabulary = { labels: {}, facets: {} };

export const useVocabulary = (loaded) => (vocabulary = loaded);
export const labelOf = (name) => (Object.hasOwn(vocabulary.labels, name) ? vocabulary.labels[name] : name);
export const facetOf = (name) => (Object.hasOwn(vocabulary.facets, name) ? vocabulary.facets[name] : "other");
export const colorName = ({ name, shade }) => (shade && !shade.includes(name) ? `${name} (${shade})` : shade ?? name);
