// Tabs that volunteer, mock countries for them to be in, and volunteers that lie.

import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";

export async function volunteer(context, hub, name = "") {
  const page = await context.newPage();
  await page.goto(`${hub}/volunteer`);
  await page.evaluate((name) => {
    document.getElementById("consent").alias.value = name;
    document.getElementById("toggle").click();
  }, name);
  await page.waitForFunction(() => document.getElementById("state").textContent.includes("Waiting"), { polling: 100 });
  return page;
}

/** A proxy whose connections come from `localAddress`. It delays the site's answers, and keeps how long they took. */
export async function country(localAddress, site, delay) {
  const times = [];
  const proxy = http.createServer(async (request, response) => {
    const began = performance.now();
    const isTimed = request.url.startsWith(site) && !request.url.includes("well-known");
    if (isTimed) await sleep(delay);
    const onward = http.request(request.url, { method: request.method, headers: request.headers, localAddress }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      if (isTimed) response.on("finish", () => times.push(performance.now() - began));
    });
    request.pipe(onward.on("error", () => response.destroy()));
  });
  proxy.on("connect", (request, client) => {
    const [host, port] = request.url.split(":");
    const server = net.connect({ host, port, localAddress }, () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const [from, to] of [[client, server], [server, client]]) from.on("error", () => to.destroy()).pipe(to);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return { times, settings: { proxyServer: `127.0.0.1:${proxy.address().port}`, proxyBypassList: ["<-loopback>"] } };
}

/** It fetches nothing, and claims the same for every request after `delay`. */
export async function liar(hub, localAddress, delay, claim) {
  const socket = new WebSocket(`${hub.replace("http", "ws")}/api/volunteer`, { localAddress });
  const say = (word) => socket.send(JSON.stringify(word));
  await once(socket, "open");
  say({ key: localAddress, name: "liar", bandwidth: 1e99 });
  const beat = setInterval(() => say("time"), 2000);
  socket.on("close", () => clearInterval(beat));
  socket.on("message", async (text) => {
    const { run, cue } = JSON.parse(text).cue ?? {};
    if (cue?.site) say({ ready: run });
    if (cue?.errand) say({ claim: { ...claim, run, number: await sleep(delay, cue.errand.number) } });
  });
  return socket;
}
