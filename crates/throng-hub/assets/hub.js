// Sends forms to the API, and keeps live parts of a page fresh.

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */
/** @typedef {Record<string, any>} Json */

/** @param {string} text */
const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

/** @param {string} line */
function pair(line) {
  const at = line.indexOf("=");
  if (at < 1) throw new Error("Write each line as name=value.");
  return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
}

/** @param {Control} control @returns {Promise<unknown>} */
async function valueOf(control) {
  if (control instanceof HTMLInputElement) {
    if (control.type === "checkbox") return control.checked;
    if (control.type === "radio") return control.checked ? control.value : undefined;
    if (control.type === "file") {
      const files = [...(control.files ?? [])].map(async (file) => [file.name, await file.text()]);
      return Object.fromEntries(await Promise.all(files));
    }
    if (control.type === "number" && control.value) return control.valueAsNumber;
  }
  switch (control.dataset.kind) {
    case "lines":
      return lines(control.value);
    case "pairs":
      return Object.fromEntries(lines(control.value).map(pair));
    case "json":
      return JSON.parse(control.value);
    case "code":
      return control.value;
    default:
      return (control.type === "password" ? control.value : control.value.trim()) || undefined;
  }
}

/** A name such as `steps.0.name` nests. @param {HTMLFormElement} form */
export async function bodyOf(form) {
  /** @type {Json} */
  const body = JSON.parse(form.dataset.body ?? "{}");
  for (const control of /** @type {NodeListOf<Control>} */ (form.querySelectorAll("[name]:enabled"))) {
    const value = await valueOf(control);
    if (value === undefined) continue;
    const path = control.name.split(".");
    const last = path.length - 1;
    const parent = path.slice(0, last).reduce((at, key, depth) => (at[key] ??= /^\d+$/.test(path[depth + 1]) ? [] : {}), body);
    parent[path[last]] = value;
  }
  return body;
}

/** @param {string} call A method and a path. @param {Json | Blob} body @returns {Promise<Json>} */
export async function send(call, body) {
  const [method, path] = call.split(" ");
  const type = body instanceof Blob ? "application/octet-stream" : "application/json";
  const headers = { "Content-Type": type, "X-Requested-With": "throng" };
  const response = await fetch(path, { method, headers, body: body instanceof Blob ? body : JSON.stringify(body) }).catch(() => {
    throw new Error("The hub cannot be reached. Nothing that you typed is lost; try again.");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  const sentences = [answer.error ?? response.statusText, answer.help].filter(Boolean);
  throw new Error(sentences.map((text) => `${text[0].toUpperCase()}${text.slice(1)}.`).join(" "));
}

/** Shows on a form that it is busy, and why it failed. @param {HTMLFormElement} form @param {() => Promise<void>} work */
export async function attempt(form, work) {
  const output = form.querySelector("output");
  if (!output || form.ariaBusy) return;
  form.ariaBusy = "true";
  output.className = output.textContent = "";
  try {
    await work();
  } catch (error) {
    output.className = "bad";
    output.textContent = /** @type {Error} */ (error).message;
  }
  form.ariaBusy = null;
}

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const { call, ask, go, show } = form.dataset;
  if (!call || event.defaultPrevented) return;
  event.preventDefault();
  if (ask && !confirm(ask)) return;
  attempt(form, async () => {
    const answer = await send(call, await bodyOf(form));
    const output = form.querySelector("output");
    if (show && output) {
      const code = Object.assign(document.createElement("code"), { textContent: answer[show] });
      output.append("Copy this now. It is not shown again: ", code);
    } else if (go) {
      location.assign(go.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(answer[name])));
    } else {
      location.reload();
    }
  });
});

/** A fieldset with `data-for="name a b"` applies while the control `name` has the value a or b. */
function showWhatApplies() {
  for (const group of /** @type {NodeListOf<HTMLFieldSetElement>} */ (document.querySelectorAll("fieldset[data-for]"))) {
    const [name, ...values] = (group.dataset.for ?? "").split(" ");
    const chosen = /** @type {Control | undefined} */ (group.form?.elements.namedItem(name));
    group.hidden = group.disabled = !values.includes(chosen?.value ?? "");
  }
}

function showLocalTimes() {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  for (const time of document.querySelectorAll("time")) time.textContent = format.format(new Date(time.dateTime));
}

/** @param {Element} part @param {string} markup As the hub rendered it. */
export function showIn(part, markup) {
  part.replaceChildren(...new DOMParser().parseFromString(markup, "text/html").body.childNodes);
}

/** The hub answers 205 when there is nothing more to follow. @param {HTMLElement} part */
async function follow(part) {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, 700));
    const response = await fetch(part.dataset.live ?? "").catch(() => undefined);
    if (response?.status === 205 || response?.redirected) return location.reload();
    part.classList.toggle("stale", !response?.ok);
    if (response?.ok && !part.contains(document.activeElement)) showIn(part, await response.text());
    showLocalTimes();
  }
}

document.addEventListener("change", showWhatApplies);
showWhatApplies();
showLocalTimes();
for (const part of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-live]"))) follow(part);
for (const input of document.querySelectorAll("input")) {
  // An invitation travels in the fragment, which reaches no log.
  if (input.name === "invitation") input.value = location.hash.slice(1);
  if (input.name === "zone") input.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
}
