// Carries messages between the hub and the runner. It is a worker, because a hidden page's timers nearly stop.

const BEAT = 2000;
const PATIENCE = 7000;
const totals = { requests: 0, bytes: 0 };
/** @type {{run: string, port: MessagePort} | undefined} */
let job;

/** @param {string} state @param {object} [site] @param {Transferable[]} [transfer] */
const show = (state, site, transfer = []) => postMessage({ state, site }, { transfer });

/** @param {string} state */
function endJob(state) {
  job?.port.close();
  job = undefined;
  show(state);
}

/** @param {(word: unknown) => void} say @param {string} run @param {object} site */
function beginJob(say, run, site) {
  const { port1: port, port2 } = new MessageChannel();
  job?.port.close();
  job = { run, port };
  port.onmessage = ({ data }) => {
    if (data === "ready") return say({ ready: run });
    if (data === "declined") {
      say({ declined: run });
      return endJob("waiting");
    }
    totals.requests += 1;
    totals.bytes += (Math.max(data.size, 0) || 0) + (data.body?.length ?? 0) + 1000;
    say({ claim: { ...data, run } });
    postMessage({ totals });
  };
  show("working", site, [port2]);
}

/** Ends when the link does. @param {object} hello */
function connect(hello) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/volunteer`);
  /** @param {unknown} word */
  const say = (word) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(word));
  const decoder = new TextDecoder();
  let [heard, pieces] = [performance.now(), ""];
  socket.binaryType = "arraybuffer";
  socket.onopen = () => say(hello);
  socket.onmessage = ({ data }) => {
    heard = performance.now();
    if (typeof data !== "string") return (pieces += decoder.decode(data, { stream: true }));
    const message = JSON.parse(pieces + data);
    pieces = "";
    const { run, cue } = message.cue ?? {};
    if (message === "welcome") show("waiting");
    else if (cue?.site) beginJob(say, run, cue.site);
    else if (job && run === job.run && cue.errand) job.port.postMessage(cue.errand);
    else if (job && run === job.run && cue === "dismiss") endJob("waiting");
  };
  return new Promise((resolve) => {
    const end = () => {
      clearInterval(beat);
      socket.onclose = socket.onmessage = null;
      socket.close();
      resolve(undefined);
    };
    const beat = setInterval(() => (performance.now() - heard > PATIENCE ? end() : say("time")), BEAT);
    socket.onclose = end;
  });
}

addEventListener("message", async ({ data: hello }) => {
  const start = performance.now();
  const probe = await fetch("/assets/probe").then((response) => response.blob(), () => new Blob());
  const bandwidth = (probe.size * 8000) / (performance.now() - start + 1);
  for (;;) {
    await connect({ ...hello, bandwidth });
    endJob("connecting");
    await new Promise((wake) => setTimeout(wake, 1000 + Math.random() * 4000));
  }
});
