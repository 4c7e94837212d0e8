// The crowd's promises, in real browsers. crowd.sh starts the hubs.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import puppeteer from "puppeteer-core";
import { launch, visit } from "../browser.mjs";
import { country, liar, volunteer } from "../volunteers.mjs";

const HUB = "http://127.0.0.1:8700";
const MUSEUM = "http://127.0.0.1:8100";
const SITE = "http://127.0.0.1:8200";
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, number) => make(number)));
const median = (values) => values.toSorted((one, other) => one - other)[values.length >> 1];
const closeAll = (all) => Promise.all(all.map((one) => one.close()));

function throng(line) {
  return new Promise((resolve) => {
    execFile(process.env.THRONG, line.split(" "), (error, out, log) => resolve({ exit: error?.code ?? 0, output: out + log }));
  });
}

async function report(line, exit, hub = HUB) {
  const outcome = await throng(`${line} --hub ${hub} --json report.json --html report.html`);
  assert.equal(outcome.exit, exit, outcome.output);
  return { ...JSON.parse(fs.readFileSync("report.json")), output: outcome.output };
}

async function permit(line) {
  fs.rmSync("root", { recursive: true, force: true });
  assert.equal((await throng(`permit ${line} -o root`)).exit, 0);
}

/** A site of `pages` pages, which serves the permit and keeps the other requests that it gets. */
function site(pages, links = "") {
  const asked = [];
  const answer = ({ url, headers }, response) => {
    response.setHeader("Access-Control-Allow-Origin", "*").setHeader("Content-Type", "text/html");
    if (url.includes("well-known")) return fs.existsSync(`root${url}`) ? response.end(fs.readFileSync(`root${url}`)) : response.writeHead(404).end();
    asked.push({ at: performance.now(), url, cookie: headers.cookie });
    if (url === "/away") return response.writeHead(302, { Location: "http://192.168.7.7/" }).end();
    if (url === "/") return response.end(links + Array.from({ length: pages }, (_, page) => `<a href=/item/${page}>Item</a>`).join(""));
    return /^\/item\/\d+$/.test(url) ? response.end(`<title>Item</title>Item ${url}`) : response.writeHead(404).end();
  };
  return { asked, answer };
}

async function consent(chromium, asked) {
  const tabs = await times(3, () => volunteer(chromium, HUB));
  const mine = `${SITE} --hub ${HUB}`;
  const refusals = {
    "has no permit": () => fs.rmSync("root", { recursive: true, force: true }),
    expired: () => permit(`${mine} --expires 2020-01-01`),
    "for the hub": () => permit(`${SITE} --hub http://127.0.0.1:1`),
    "for the account": () => permit(`${mine} --account other`),
    "does not cover GET /": () => permit(`${mine} --path /docs/`),
    "does not cover": () => permit(`${mine} --method HEAD`),
  };
  for (const [words, prepare] of Object.entries(refusals)) {
    await prepare();
    assert.match((await report(`crawl ${SITE} --volunteers 3`, 3)).output, new RegExp(words));
  }
  assert.deepEqual(asked, []);

  await chromium.setCookie({ name: "own", value: "secret", domain: "127.0.0.1" });
  await permit(`${mine} --rate 40/s --cors`);
  assert.equal((await throng(`doctor ${mine}`)).exit, 0);
  const running = report(`load ${SITE}/item/1 --users 30 --duration 5m --volunteers 3`, 3);
  await sleep(5000);
  fs.rmSync("root", { recursive: true });
  const deleted = performance.now();
  assert.match((await running).output, /has no permit/);
  const busiest = Math.max(...asked.map(({ at }) => asked.filter((other) => other.at >= at && other.at < at + 1000).length));
  const after = (asked.at(-1).at - deleted) / 1000;
  console.log(`under a permit of 40/s the busiest second had ${busiest}; requests ended ${after.toFixed(0)} s after it was deleted`);
  assert.ok(busiest <= 40 && busiest > 20 && after < 60 && asked.every(({ cookie }) => !cookie));
  await closeAll(tabs);
}

async function mixed(chromium) {
  await permit(`${SITE} --hub ${HUB} --rate 200/s --node-rate 100/s`);
  const [context, node] = [await chromium.createBrowserContext(), spawn(process.env.THRONG, ["node", HUB], { stdio: "ignore" })];
  process.on("exit", () => node.kill());
  await volunteer(context, HUB, "Ada");
  const { crowd } = await report(`crawl ${SITE} --volunteers 1 --nodes 1`, 0);
  assert.deepEqual(crowd.browsers.map(({ name }) => name), ["Chrome", "native"]);
  await context.close();
}

async function museum(chromium, firefox) {
  await permit(`${MUSEUM} --hub ${HUB} --rate 200/s`);
  const program = `${process.env.SHARED}/sites/museum.py`;
  const truth = JSON.parse(execFileSync("python3", [program, "--port", "8100", "--truth"]));
  const server = spawn("python3", [program, "--port", "8100", "--files", "root"], { stdio: "ignore" });
  process.on("exit", () => server.kill());
  const tabs = [];
  for (let number = 0; number < 20; number++) tabs.push(await volunteer(number % 5 ? chromium : firefox, HUB));
  if (process.env.COVERAGE) {
    for (const walk of ["crawl --depth 30 --leaves 30", "browse --hops 18 --think 0", "browse --duration 9m"]) {
      await throng(`${walk} ${MUSEUM} --each-node --volunteers 20 --hub ${HUB} --json report.json`);
      const { reached, known } = JSON.parse(fs.readFileSync("report.json")).coverage;
      console.log(`${walk}: ${reached} of ${known} found resources, ${((100 * reached) / known).toFixed(2)}%`);
    }
  }
  for (const closing of [[], tabs.slice(10)]) {
    const running = report(`crawl ${MUSEUM} --volunteers 20`, 4);
    await sleep(5000);
    await closeAll(closing);
    const { findings, resources, crowd, run } = await running;
    const subjects = (severity, words) => findings.filter((one) => one.severity === severity && one.message.includes(words)).map((one) => one.subject);
    const answered = new Set(resources.filter(({ status }) => status).map(({ url }) => url));
    assert.deepEqual([...truth.ok, ...truth.broken].filter((path) => !answered.has(MUSEUM + path)), []);
    assert.deepEqual(subjects("error", "").sort(), truth.broken.map((path) => MUSEUM + path).sort());
    assert.equal(subjects("warning", "refused by the browser").length, 11);
    assert.deepEqual(crowd.browsers.map(({ name, nodes }) => [name, nodes]), [["Chrome", 16], ["Firefox", 4]]);
    console.log(`the museum, with ${closing.length} tabs closed: all found in ${(run.duration_ms / 1000).toFixed(0)} s`);
  }
  await closeAll(tabs.slice(0, 10));
}

async function countries(chromium) {
  await permit(`${SITE} --hub ${HUB}`);
  const mocks = { DE: await country("127.0.1.1", SITE, 20), BR: await country("127.0.2.1", SITE, 80), JP: await country("127.0.3.1", SITE, 200) };
  const contexts = await Promise.all(Object.values(mocks).map(({ settings }) => chromium.createBrowserContext(settings)));
  for (let number = 0; number < 18; number++) await volunteer(contexts[number % 3], HUB);
  const liars = [
    await liar(HUB, "127.0.1.9", 900, { status: 500, first_byte: 1e12, total: 1e12 }),
    await liar(HUB, "127.0.3.9", 0, { status: 404, first_byte: -5, total: 0 }),
  ];
  const { crowd } = await report(`crawl ${SITE} --volunteers 20`, 0);
  for (const { name, nodes, response_ms: { p50 } } of crowd.countries) {
    const truth = median(mocks[name].times);
    console.log(`${name}, ${nodes} nodes: a median of ${p50.toFixed(1)} ms, and in truth ${truth.toFixed(1)}`);
    // A busy machine may add a little, and the liars' times are far further off.
    assert.ok(p50 > truth - 5 && p50 < truth + 40);
  }
  assert.equal(crowd.countries.length, 3);
  assert.deepEqual((await (await fetch(`${HUB}/api/leaderboard`)).json()).map(({ name }) => name), ["Ada"]);
  await closeAll([...contexts, ...liars]);
  const { page, inspect } = await visit(chromium);
  for (const [name, url] of [["volunteer", `${HUB}/volunteer`], ["crowd", `file://${process.cwd()}/report.html`]]) {
    await page.goto(url);
    await inspect(name);
  }
}

async function publicHub(browsers) {
  const [hub, shop, tls] = ["https://11.0.0.1", "https://11.0.0.2", { key: fs.readFileSync("key.pem"), cert: fs.readFileSync("cert.pem") }];
  const reached = [];
  const device = (request, response) => reached.push(request.url) && response.end();
  http.createServer(device).listen(80, "192.168.7.7");
  https.createServer(tls, device).listen(443, "192.168.7.7");
  const lures = '<a href=/away>a</a><img src="http://192.168.7.7/a.png"><a href="https://192.168.7.7/">b</a>';
  https.createServer(tls, site(10, lures).answer).listen(443, "11.0.0.2");
  await permit(`${shop} --hub ${hub}`);
  for (const browser of browsers) await volunteer(browser, hub);
  const { crowd } = await report(`crawl ${shop} --volunteers 2`, 0, hub);
  assert.ok(crowd.browsers.length === 2 && crowd.fetches.some(({ url }) => url.endsWith("/away")));
  await report("crawl https://192.168.7.7/ --volunteers 2", 3, hub);
  assert.equal((await throng(`crawl http://192.168.7.7/ --volunteers 2 --hub ${hub}`)).exit, 1);
  assert.deepEqual(reached, []);
}

const chromium = await launch(["--ignore-certificate-errors"]);
const firefox = await puppeteer.launch({ browser: "firefox", executablePath: "/usr/bin/firefox-esr", acceptInsecureCerts: true });
const { asked, answer } = site(300);
await once(http.createServer(answer).listen(8200, "127.0.0.1"), "listening");
try {
  await consent(chromium, asked);
  await mixed(chromium);
  await museum(chromium, firefox);
  await countries(chromium);
  await publicHub([chromium, firefox]);
} finally {
  await closeAll([chromium, firefox]);
}
process.exit();
