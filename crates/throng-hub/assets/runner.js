// Makes the requests that the site's permit allows, and times them. It runs in a worker, and takes data, never code.

/** @typedef {{origin: string, hub: string, expires: string, methods: string[], paths: string[], node_rate: number}} Permit */
/** @typedef {{number: number, method: string, url: string, headers: [string, string][], body: string}} Errand */

const LARGEST_BODY = 4 << 20;
const LINKLESS = /^(image|video|audio|font)\/|^application\/(pdf|zip)/;
const OPTIONS = /** @type {const} */ ({ credentials: "omit", cache: "no-store", redirect: "manual", referrerPolicy: "no-referrer" });
let nextSlot = 0;
let inFlight = 0;

/** The permit as the site has it now. @param {string} url */
async function published(url) {
  const response = await fetch(url, { ...OPTIONS, signal: AbortSignal.timeout(20_000) });
  const text = await response.text();
  return JSON.stringify(JSON.parse(response.ok ? (/id="permit">([^<]*)/.exec(text)?.[1] ?? text) : ""));
}

/** @param {Permit} permit @param {Errand} errand */
function isPermitted(permit, errand) {
  const { origin, pathname } = new URL(errand.url);
  const isPlain = !/%2f|%5c|\.\.;/i.test(pathname);
  const isCovered = permit.paths.some((start) => start === "/" || (isPlain && pathname.startsWith(start)));
  return origin === permit.origin && isCovered && permit.methods.includes(errand.method) && Date.now() < Date.parse(permit.expires);
}

/** @param {Response} response */
async function read(response) {
  const isKept = !LINKLESS.test(response.headers.get("Content-Type") ?? "");
  const reader = response.body?.getReader();
  let [text, size] = ["", 0];
  for (let part; (part = (await reader?.read())?.value); ) {
    size += part.length;
    if (size > LARGEST_BODY) {
      await reader?.cancel();
      break;
    }
    for (let at = 0; isKept && at < part.length; at += 8192) text += String.fromCharCode(...part.subarray(at, at + 8192));
  }
  return { body: btoa(text), size };
}

/** The browser's own times leave out queueing and a busy processor. @param {string} url @param {number} start */
async function browserTimes(url, start) {
  await new Promise((wake) => setTimeout(wake));
  const entry = /** @type {PerformanceResourceTiming | undefined} */ (performance.getEntriesByName(url).at(-1));
  if (!entry?.requestStart || entry.responseEnd < start) return {};
  const firstByte = entry.connectEnd - entry.domainLookupStart + entry.responseStart - entry.requestStart;
  return { first_byte: firstByte, total: firstByte + entry.responseEnd - entry.responseStart };
}

/** @param {Permit} permit @param {Errand} errand */
async function carryOut(permit, { method, url, headers, body }) {
  const slot = Math.max(nextSlot, performance.now());
  nextSlot = slot + 1000 / permit.node_rate;
  await new Promise((wake) => setTimeout(wake, slot - performance.now()));
  const content = body ? Uint8Array.from(atob(body), (byte) => byte.charCodeAt(0)) : undefined;
  const mode = origin === permit.origin ? "same-origin" : "cors";
  const start = performance.now();
  const since = () => performance.now() - start;
  try {
    const response = await fetch(url, { ...OPTIONS, method, headers, body: content, mode, signal: AbortSignal.timeout(30_000) });
    const claim = { status: response.status, headers: [...response.headers], first_byte: since(), ...(await read(response)), total: since() };
    return { ...claim, ...(await browserTimes(url, start)) };
  } catch {
    return { first_byte: since(), total: since() };
  }
}

/** @param {MessageEvent<{permitUrl: string, hub: string}>} event */
async function serve({ data: { permitUrl, hub }, ports: [port] }) {
  const decline = () => {
    port.postMessage("declined");
    close();
  };
  const first = await published(permitUrl).catch(() => "{}");
  /** @type {Permit} */
  const permit = JSON.parse(first);
  if (permit.hub !== hub || permit.origin !== new URL(permitUrl).origin || !(permit.node_rate > 0)) return decline();
  setInterval(async () => (await published(permitUrl).catch(() => "")) === first || decline(), 30_000);
  port.onmessage = async ({ data: errand }) => {
    if (inFlight >= 6 || !isPermitted(permit, errand)) return decline();
    inFlight += 1;
    const claim = await carryOut(permit, errand);
    inFlight -= 1;
    if (!inFlight) performance.clearResourceTimings();
    port.postMessage({ ...claim, number: errand.number });
  };
  port.postMessage("ready");
}

addEventListener("message", serve, { once: true });
