// Sorts and searches tables, and opens what a link points into.

const collator = new Intl.Collator(undefined, { numeric: true });

/**
 * @param {HTMLTableCellElement} one
 * @param {HTMLTableCellElement} other
 */
function compareCells(one, other) {
  const difference = Number(one.dataset.sort) - Number(other.dataset.sort);
  return Number.isNaN(difference) ? collator.compare(one.textContent ?? "", other.textContent ?? "") : difference;
}

/**
 * Figures sort with the largest first, and words from A. A second press turns the order round.
 * @param {HTMLTableElement} table
 * @param {HTMLTableCellElement} heading
 */
function sortBy(table, heading) {
  const order = heading.getAttribute("aria-sort");
  const descending = order ? order === "ascending" : heading.classList.contains("figure");
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const [body, column] = [table.tBodies[0], heading.cellIndex];
  const rows = [...body.rows].sort((a, b) => compareCells(a.cells[column], b.cells[column]) * (descending ? -1 : 1));
  body.append(...rows);
}

for (const table of document.querySelectorAll("table")) {
  for (const heading of table.tHead?.rows[0].cells ?? []) {
    heading.querySelector("button")?.addEventListener("click", () => sortBy(table, heading));
  }
  const search = table.closest(".table")?.querySelector("input");
  search?.addEventListener("input", () => {
    const words = search.value.toLowerCase().split(" ");
    for (const row of table.tBodies[0].rows) {
      const text = (row.textContent ?? "").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
}

function openTarget() {
  document.querySelector("details:target")?.setAttribute("open", "");
}

addEventListener("hashchange", openTarget);
openTarget();
