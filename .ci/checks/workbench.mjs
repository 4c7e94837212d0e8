// No terminal, and no Hurl typed: node workbench.mjs INVITATION HEALTHY_PORT FAULTY_PORT SOCKET_PORT

import assert from "node:assert/strict";
import { launch, visit } from "../browser.mjs";

const [invitation, healthy, faulty, socket] = process.argv.slice(2);
const browser = await launch();
const { page, field, fill, follow, inspect, press, sees } = await visit(browser);
const within = (place, path) => page.waitForSelector(`xpath/(//*[contains(@class, "step")])[${place}]${path}`);
const clickAndLoad = async (element) => Promise.all([page.waitForNavigation(), (await element).click()]);

async function setValue(name, value) {
  await follow("Settings");
  await fill({ Variable: name, Value: value });
  await follow("Set");
}

async function clickValue(name, verb) {
  const value = `(//*[@id="response"]//details[summary/span="${name}"])[1]`;
  await (await page.waitForSelector(`xpath/${value}/summary`)).click();
  await clickAndLoad(page.waitForSelector(`xpath/${value}//button[.="${verb}"]`));
}

async function addCall(name) {
  await (await field("Next call")).evaluate((select, name) => (select.value = [...select.options].find(({ text }) => text === name).value), name);
  await follow("Add the call");
}

try {
  await page.goto(invitation);
  await fill({ Password: "a long enough password" });
  await follow("Save and sign in");
  await follow("Overview");
  await inspect("no-cases");
  for (const [name, value] of Object.entries({ base: `http://127.0.0.1:${healthy}`, socket: `127.0.0.1:${socket}`, token: "any-token" })) {
    await setValue(name, value);
  }

  await follow("Import");
  await (await field("File")).uploadFile("bank.log");
  await press("Import");
  await sees("added 640 cases in 32 new interfaces");
  await inspect("import");
  await follow("See it");
  await inspect("interfaces");
  await follow("POST /api/v1/transfers");
  await follow("Ignore");
  await sees("set by hand");
  await inspect("interface");

  await follow("Cases");
  await fill({ Words: "transfers ACCEPTED" });
  await follow("Search");
  await inspect("cases");
  await clickAndLoad(page.$("tbody a"));
  await fill({ remark: 'rent for "May" <b>' });
  await follow("Save");
  await press("Send");
  await sees("ACCEPTED");
  await clickValue("state", "Check this value");
  await sees('jsonpath "$.body.state"');
  await press("Send");
  await sees("passed");
  await inspect("case");
  await follow("Versions");
  await inspect("versions");

  await follow("Interfaces");
  await follow("Define an interface");
  await fill({ Name: "Card balance", Application: "bank", Protocol: "socket", Format: "xml" });
  await fill({ Framing: "digits 8", "Outermost element": "Request" });
  const parts = { "Head.TxCode": "310100", "Head.SerialNo": "CH01000000000001", "Body.CardNo": "4000006334077480617" };
  for (const [name, example] of Object.entries(parts)) await fill({ Example: example, Field: name });
  await inspect("define");
  await follow("Make the interface");
  await press("Send");
  await sees("RetCode");

  await follow("Flows");
  await fill({ Name: "Pay and check" });
  await follow("Make the flow");
  for (const name of ["POST /api/v1/accounts/balance", "POST /api/v1/transfers", "Card balance"]) await addCall(name);
  await (await within(1, '//button[.="Run to here"]')).click();
  await sees("traceId");
  await clickValue("traceId", "Capture");
  await (await within(2, '//label[span="remark"]/input')).asLocator().fill("after {{traceId}}");
  await clickAndLoad(within(2, '//button[.="Save"]'));
  await press("Condition, loop or data table");
  await fill({ "Repeat so many times": "2" });
  await follow("Add the loop");
  await press("Send");
  await sees("passed");
  const exchanges = await page.$$eval("#response pre", (all) => all.map((one) => one.textContent));
  assert.equal(exchanges.length, 4);
  assert.ok(exchanges[1].includes(`after ${/"traceId": ?"(\w+)"/.exec(exchanges[0])[1]}`));
  await inspect("flow");
  await follow("Schedule");
  await fill({ Name: "Every morning" });
  await follow("Add the schedule");
  await follow("Run now");
  await sees("Passed");

  for (const [port, verdict] of [[healthy, "Passed"], [faulty, "Failed"]]) {
    await setValue("base", `http://127.0.0.1:${port}`);
    await follow("Overview");
    await follow("Smoke-test now");
    await page.waitForFunction((verdict) => document.querySelector("#verdict h2")?.textContent === verdict, { timeout: 90_000 }, verdict);
  }
  await follow("Overview");
  await sees("1 interface worse");
  await inspect("overview");
  await clickAndLoad(page.waitForSelector('xpath///tr[td="business-code"]//a[contains(., "5001")]'));
  await clickAndLoad(page.$("tbody a"));
  await sees("POST /api/v1/transfers");
  await press("Send");
  await page.waitForFunction(() => document.getElementById("response").innerText.includes("5001"));
} catch (error) {
  console.log(await page.evaluate(() => document.body.innerText.slice(0, 1500)));
  throw error;
} finally {
  await browser.close();
}
