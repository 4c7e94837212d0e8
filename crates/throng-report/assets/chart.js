// Shows a chart's values under the pointer, or where the arrow keys have moved to.

/**
 * @typedef {{ name: string, colour: string, values: (string | null)[] }} Series
 * @typedef {{ points: [number, string][], series: Series[] }} ChartData
 */

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @param {HTMLElement} chart */
function enliven(chart) {
  /** @type {ChartData} */
  const { points, series } = JSON.parse(chart.dataset.chart ?? "");
  const plot = /** @type {HTMLElement} */ (chart.querySelector(".plot"));
  const cursor = element("div", "cursor");
  const tip = element("div", "tip");
  tip.setAttribute("aria-live", "polite");
  plot.append(cursor, tip);
  let current = 0;

  /** @param {number} index */
  const show = (index) => {
    current = Math.max(0, Math.min(points.length - 1, index));
    const [at, label] = points[current];
    const rows = series.map(({ name, colour, values }) =>
      element("div", "", element("span", `key ${colour}`, name), element("b", "", values[current] ?? "none")),
    );
    tip.replaceChildren(element("div", "when", label), ...rows);
    chart.classList.add("reading");
    const x = at * plot.clientWidth;
    cursor.style.left = `${x}px`;
    tip.style.left = `${Math.max(-40, at > 0.5 ? x - tip.offsetWidth - 10 : Math.min(x + 10, plot.clientWidth - tip.offsetWidth))}px`;
  };
  const hide = () => chart.classList.remove("reading");

  /** @param {PointerEvent} event */
  const follow = (event) => {
    const box = plot.getBoundingClientRect();
    const distances = points.map(([at]) => Math.abs(box.left + at * box.width - event.clientX));
    show(distances.indexOf(Math.min(...distances)));
  };
  chart.addEventListener("pointermove", follow);
  chart.addEventListener("pointerdown", follow);
  chart.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
  chart.addEventListener("focus", () => show(current));
  chart.addEventListener("blur", hide);
  chart.addEventListener("keydown", (event) => {
    const stride = event.shiftKey ? 10 : 1;
    const target = { ArrowLeft: current - stride, ArrowRight: current + stride, Home: 0, End: Infinity }[event.key];
    if (target !== undefined) {
      event.preventDefault();
      show(target);
    } else if (event.key === "Escape") {
      hide();
    }
  });
}

for (const chart of document.querySelectorAll("figure")) {
  if (chart.dataset.chart) enliven(chart);
}
