// The HTTP API, and the addresses of its pictures.

import { collection, queryString } from "./state.js";

const address = (path, values = {}) => `api/${path}${queryString({ ...values, collection })}`;

export const pictureUrl = (image, size, garment) => address(`photos/${image}/picture`, { size, garment });
export const cutoutUrl = (garment) => address(`garments/${encodeURIComponent(garment)}/cutout`);

let signingIn;
function signIn() {
  const dialog = document.getElementById("sign-in");
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.oncancel = (event) => event.preventDefault();
    dialog.querySelector("form").onsubmit = async (event) => {
      event.preventDefault();
      const headers = { Authorization: `Bearer ${event.target.token.value.trim()}` };
      const answer = await fetch("api/session", { method: "POST", headers }).catch(() => null);
      dialog.querySelector(".problem").hidden = Boolean(answer?.ok);
      if (!answer?.ok) return;
      event.target.reset();
      dialog.close();
      signingIn = null;
      resolve();
    };
  });
}

async function send(url, options) {
  const answer = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Is fgkg serve still running?");
  });
  if (answer.status === 401) {
    await (signingIn ??= signIn());
    return send(url, options);
  }
  if (answer.ok) return answer.status === 204 ? null : answer.json();
  const { detail } = await answer.json().catch(() => ({}));
  const message = detail ?? `The server answered ${answer.status} ${answer.statusText}.`;
  throw Object.assign(new Error(message), { status: answer.status });
}

export const get = (path, values) => send(address(path, values));
export const remove = (path) => send(address(path), { method: "DELETE" });

export const post = (path, body) =>
  send(address(path), { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

export function postForm(path, fields) {
  const body = new FormData();
  for (const [name, values] of Object.entries(fields)) for (const value of [values].flat()) body.append(name, value);
  return send(address(path), { method: "POST", body });
}
