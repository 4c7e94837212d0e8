// Starts the runner for the hub that the permit names, if that hub has framed this page. One frame gets one runner.

const permit = JSON.parse(document.getElementById("permit")?.textContent ?? "");
let isStarted = false;
if (parent !== self && location.origin === permit.origin) {
  addEventListener("message", ({ origin, source, ports }) => {
    if (origin !== permit.hub || source !== parent || isStarted) return;
    isStarted = true;
    const script = new Blob([document.getElementById("runner")?.textContent ?? ""], { type: "text/javascript" });
    new Worker(URL.createObjectURL(script)).postMessage({ permitUrl: location.origin + location.pathname, hub: origin }, [...ports]);
  });
}
