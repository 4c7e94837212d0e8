// Uses the HTML reports of a load and of a suite in Chromium: node history.mjs LOAD.html RUN.html

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import puppeteer from "puppeteer-core";

const [load, suite] = process.argv.slice(2).map((path) => pathToFileURL(path).href);
const browser = await puppeteer.launch({ executablePath: "/usr/bin/chromium", args: ["--no-sandbox"] });
const page = await browser.newPage();
const troubles = [];
page.on("console", (message) => troubles.push(message.text()));
page.on("pageerror", (error) => troubles.push(error.message));
page.on("dialog", (dialog) => troubles.push("a dialog opened") && dialog.dismiss());
page.on("request", (request) => /^(file|data):/.test(request.url()) || troubles.push(request.url()));

const texts = (selector) => page.$$eval(selector, (all) => all.map((one) => one.innerText));

async function isReadable(url, scheme, width) {
  await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: scheme }]);
  await page.setViewport({ width, height: 800 });
  await page.goto(url);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, "it scrolls sideways");
  assert.equal(await page.$("img"), null);
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => globalThis.axe.run({ iframes: false }));
  assert.deepEqual(violations.map(({ id, nodes }) => `${scheme}, ${id}: ${nodes[0].html}`), []);
  return page.evaluate(() => getComputedStyle(document.body).backgroundColor);
}

try {
  for (const url of [suite, load]) {
    assert.notEqual(await isReadable(url, "dark", 360), await isReadable(url, "light", 1280));
  }

  await page.hover(".chart");
  assert.match((await texts(".reading .tip"))[0], /p95\s+[\d.]+m?s/);
  await page.mouse.move(0, 0);
  await page.focus(".chart");
  await page.keyboard.press("Home");
  await page.keyboard.press("ArrowRight");
  assert.deepEqual(await texts(".reading .when"), ["0:01 to 0:02"]);

  const steps = await texts("#steps tbody th");
  assert.match(steps[1], /^<img/);
  await page.focus("#steps thead th:nth-child(4) button");
  await page.keyboard.press("Enter");
  assert.deepEqual(await texts("#steps tbody th"), steps.toReversed(), "the failing step sorts first");

  await page.goto(suite);
  assert.equal((await texts("#tests .strip .bad")).length, 1);
  await page.click("#failed-tests summary");
  await page.click("#tests a");
  await page.waitForSelector("#failed-tests details[open]");
  assert.match((await texts("#failed-tests .exchange"))[0], /HTTP\/1.0 404/);
  assert.deepEqual(troubles, []);
} finally {
  await browser.close();
}
