// A first day with a hub, in Chromium: node hub.mjs INVITATION SITE

import assert from "node:assert/strict";
import { launch, visit } from "../browser.mjs";

const [invitation, site] = process.argv.slice(2);
const browser = await launch();
const { page, field, fill, follow, inspect, press, sees } = await visit(browser);
try {
  await page.goto(invitation);
  await fill({ Password: "a long enough password" });
  await follow("Save and sign in");
  await sees("No runs yet");
  await inspect("no-runs");

  await follow("New run");
  await press("Start");
  await sees("Give a URL");
  await fill({ URL: site });
  await inspect("new-run");
  await follow("Start");
  await sees("Failed");
  await sees("/missing");
  await inspect("crawl");

  await follow("Runs");
  await follow("New run");
  await (await field("Load")).click();
  await fill({ URL: site, "Or a rate": "20/s", Duration: "10m", Nodes: "1" });
  await follow("Start");
  await sees("Over time");
  await sees("region=<b>eu");
  await inspect("live");
  await follow("Stop");
  await sees("Incomplete");

  await follow("Schedules");
  await fill({ Name: "<img src=x>", URL: site });
  await follow("Add the schedule");
  await sees("<img src=x>");
  await follow("Run now");
  await sees("Failed");
  // A schedule has its own history, so only its second run has one to be compared with.
  await follow("Schedules");
  await follow("Run now");
  await sees("Failed");
  await follow("Compare");
  await sees("Baseline");

  for (const name of ["Runs", "Trends", "Findings", "Schedules", "Settings", "Fleet", "People", "admin"]) {
    await page.goto(new URL("/", invitation).href);
    await follow(name);
    await inspect(name.toLowerCase());
    assert.equal(await page.$("main img"), null);
  }
  await fill({ "What it is for": "CI" });
  await press("Make a token");
  await sees("thr_");
  await follow("Sign out");
  await page.goto(new URL("/fleet", invitation).href);
  await inspect("sign-in");
  await fill({ Name: "admin", Password: "a long enough password" });
  await follow("Sign in");
  await sees("Add a node");
} finally {
  await browser.close();
}
