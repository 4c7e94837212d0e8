// Hands the courier's port to a runner. This frame's policy lets it reach one origin only.

addEventListener("message", ({ source, data: { origin, form }, ports }) => {
  if (source !== parent) return;
  if (form === "json") {
    const runner = new Worker(`/volunteer/runner.js${location.search}`);
    runner.postMessage({ permitUrl: `${origin}/.well-known/throng-permit.json`, hub: location.origin }, [...ports]);
    return;
  }
  const frame = document.createElement("iframe");
  frame.setAttribute("credentialless", "");
  frame.sandbox.add("allow-scripts", "allow-same-origin");
  frame.src = `${origin}/.well-known/throng-permit.html`;
  frame.addEventListener("load", () => frame.contentWindow?.postMessage("start", origin, [...ports]), { once: true });
  document.body.append(frame);
});
