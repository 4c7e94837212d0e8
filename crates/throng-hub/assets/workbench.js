// The forms of the workbench: edits of the open case, sends, uploads, and actions on chosen cases.

import { attempt, bodyOf, send, showIn } from "./hub.js";

const open = document.getElementById("case");
const response = document.getElementById("response");
const which = JSON.parse(open?.dataset.case ?? "{}");
const kept = `response ${location.pathname} ${open?.dataset.case}`;

/** Whether a form has typing that its own button has not saved. @param {HTMLFormElement} [except] */
function isUnsaved(except) {
  const controls = /** @type {NodeListOf<HTMLInputElement>} */ (open?.querySelectorAll('[name^="edit.values"], [name="edit.text"]') ?? []);
  return [...controls].some((control) => control.form !== except && control.value !== control.defaultValue.replace(control.type === "text" ? /[\r\n]/g : /\r/g, ""));
}

/** @param {HTMLFormElement} form */
async function change(form) {
  if (isUnsaved(form)) throw new Error("Save your other changes first.");
  form.dataset.body = form.dataset.change;
  const body = await bodyOf(form);
  const start = /** @type {HTMLElement | null} */ (form.querySelector("[data-start]"))?.dataset.start;
  if (start) body.edit.wrap.block = start + body.edit.wrap.block;
  await send(`PATCH ${open?.dataset.api}`, { ...which, revision: open?.dataset.revision, ...body });
  // What came back stays in view, unless the steps or their lines have moved.
  if ("forget" in form.dataset || !["values", "check", "capture", "drop_check"].some((kind) => kind in (body.edit ?? {}))) sessionStorage.removeItem(kept);
  location.reload();
}

/** @param {HTMLFormElement} form */
async function sendCase(form) {
  if (isUnsaved()) throw new Error("Save your changes first.");
  const { markup } = await send(`POST ${open?.dataset.api}/send`, { ...which, ...JSON.parse(form.dataset.send ?? "") });
  if (response) showIn(response, markup);
  if (markup.length < 1e6) sessionStorage.setItem(kept, markup);
}

/** @param {HTMLFormElement} form */
async function upload(form) {
  const [file] = form.file.files;
  const output = form.querySelector("output");
  output?.replaceChildren(`Reading ${file.name}…`);
  const { told, next } = await send(`${form.dataset.upload}?name=${encodeURIComponent(file.name)}`, file);
  output?.replaceChildren(`${told.join("\n")}\n`, Object.assign(document.createElement("a"), { href: next, textContent: "See it" }));
}

const boxes = /** @type {HTMLInputElement[]} */ ([...document.querySelectorAll("input[data-case]")]);

/** @param {HTMLFormElement} form @param {HTMLButtonElement} button */
async function actOnChosen(form, button) {
  const cases = boxes.filter((box) => box.checked).map((box) => JSON.parse(box.dataset.case ?? ""));
  await send(form.dataset.chosen ?? "", { ...(await bodyOf(form)), action: button.value, cases });
  location.reload();
}

const HANDLERS = { change, send: sendCase, upload, chosen: actOnChosen };

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const handler = Object.entries(HANDLERS).find(([kind]) => kind in form.dataset)?.[1];
  if (!handler) return;
  event.preventDefault();
  attempt(form, () => handler(form, /** @type {HTMLButtonElement} */ (event.submitter)));
});

document.addEventListener("click", ({ target }) => {
  const { dataset } = /** @type {HTMLElement} */ (target);
  if ("all" in dataset) boxes.forEach((box) => (box.checked = true));
  if ("reject" in dataset) /** @type {HTMLElement} */ (target).closest("form")?.remove();
});

/** One empty row always follows the last field that has a name. */
function showRows() {
  const rows = /** @type {HTMLFieldSetElement[]} */ ([...document.querySelectorAll(".rows .row")]);
  const last = rows.findLastIndex((row) => row.querySelector("input")?.value);
  rows.forEach((row, place) => (row.hidden = row.disabled = place > last + 1));
}

document.addEventListener("input", showRows);
showRows();
const earlier = sessionStorage.getItem(kept);
if (response && earlier) showIn(response, earlier);
