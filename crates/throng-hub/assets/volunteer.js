// The volunteer's page. Nothing runs before Start, or after Stop.

/** @type {Record<string, string>} */
const STATES = { connecting: "Connecting to the hub…", waiting: "Waiting for a test.", working: "Testing." };
const form = /** @type {HTMLFormElement} */ (document.getElementById("consent"));
/** @type {Worker | undefined} */
let courier;

/** @param {string} id @param {string} text */
function write(id, text) {
  document.getElementById(id)?.replaceChildren(text);
}

/** Removing the frame ends its worker and its requests. @param {{origin: string}} [site] @param {readonly MessagePort[]} [ports] */
function workOn(site, ports = []) {
  document.querySelector("iframe")?.remove();
  write("target", site?.origin ?? "none");
  if (!site) return;
  const src = `/volunteer/frame?origin=${encodeURIComponent(site.origin)}`;
  const frame = Object.assign(document.createElement("iframe"), { src, hidden: true });
  frame.addEventListener("load", () => frame.contentWindow?.postMessage(site, location.origin, [...ports]), { once: true });
  document.body.append(frame);
}

/** @param {string} why */
function stop(why) {
  courier?.terminate();
  courier = undefined;
  workOn();
  write("state", why);
  write("toggle", "Start");
}

function start() {
  localStorage.key_for_credits ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
  localStorage.alias = form.alias.value;
  const own = new Worker("/assets/courier.js");
  own.onmessage = ({ data: { state, site, totals }, ports }) => {
    if (courier !== own) return;
    if (state) {
      write("state", STATES[state]);
      return workOn(site, ports);
    }
    write("requests", totals.requests.toLocaleString());
    write("bytes", `${(totals.bytes / 1e6).toFixed(1)} MB`);
    if (totals.bytes >= form.cap.valueAsNumber * 1e6) stop("Stopped at your data limit. Thank you.");
  };
  own.postMessage({ key: localStorage.key_for_credits, name: form.alias.value });
  courier = own;
  write("state", STATES.connecting);
  write("toggle", "Stop");
}

form.noValidate = true;
form.alias.value = localStorage.alias ?? "";
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (courier) stop("Stopped. Thank you.");
  else if (form.reportValidity()) start();
});
