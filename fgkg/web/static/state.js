// What survives Back and reload: a page's filters in its address, and the place on it in its history entry.

export const collection = new URLSearchParams(location.search).get("collection") || null;

export function queryString(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  const text = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return text && `?${text}`;
}

export const pageLink = (page, values = {}) => `#/${page}${queryString(values)}`;

/** Puts a page's state in its address without drawing it again. With `push`, Back returns to the state before. */
export function remember(page, values, { push = false } = {}) {
  const address = pageLink(page, values);
  if (push && address !== location.hash) history.pushState(null, "", address);
  else history.replaceState(history.state, "", address);
  dispatchEvent(new Event("remembered"));
}

/** Values that belong to this history entry, such as how far the page was scrolled. */
export const entry = {
  get: (name) => history.state?.[name],
  set: (name, value) => history.replaceState({ ...history.state, [name]: value }, ""),
};

/** Values that belong to this tab and collection. */
export const tab = {
  get: (name) => JSON.parse(sessionStorage.getItem(`fgkg ${name} ${collection}`)),
  set: (name, value) => sessionStorage.setItem(`fgkg ${name} ${collection}`, JSON.stringify(value)),
};

const MAX_KEPT_PHOTOS = 10;
const result = (request) =>
  new Promise((resolve, reject) => Object.assign(request, { onsuccess: () => resolve(request.result), onerror: () => reject(request.error) }));

async function photoStore() {
  const opening = indexedDB.open("fgkg");
  opening.onupgradeneeded = () => opening.result.createObjectStore("photos", { autoIncrement: true });
  return (await result(opening)).transaction("photos", "readwrite").objectStore("photos");
}

/** The latest photos that were searched by. They stay in the browser, since the server keeps none. */
export const searchPhotos = {
  async add(file) {
    const photo = { name: file.name, type: file.type, bytes: await file.arrayBuffer() };
    const store = await photoStore();
    const key = await result(store.add(photo));
    await result(store.delete(IDBKeyRange.upperBound(key - MAX_KEPT_PHOTOS)));
    return key;
  },
  async get(key) {
    const photo = await result((await photoStore()).get(Number(key) || 0));
    return photo && new File([photo.bytes], photo.name, { type: photo.type });
  },
};
