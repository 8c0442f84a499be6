const rowsOf = (root) => [...root.querySelectorAll("tbody")];
const filter = document.getElementById("filter");
filter.hidden = false;
filter.oninput = () => {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const row of rowsOf(document)) {
    const text = row.rows[0].textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
};
const collator = new Intl.Collator("en", { numeric: true });
for (const heading of document.querySelectorAll("th")) {
  heading.tabIndex = 0;
  heading.onkeydown = (event) => event.key === "Enter" && heading.click();
  heading.onclick = () => {
    const table = heading.closest("table");
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    table.querySelectorAll("th").forEach((other) => other.removeAttribute("aria-sort"));
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const numeric = heading.className === "n";
    const keyed = rowsOf(table).map((row) => {
      const cell = row.rows[0].cells[heading.cellIndex];
      return { row, key: numeric ? parseFloat(cell.dataset.v) : cell.textContent };
    });
    // Rows without a number go last in either direction.
    keyed.sort((a, b) => (numeric ? isNaN(a.key) - isNaN(b.key) || sign * (a.key - b.key) : sign * collator.compare(a.key, b.key)));
    table.append(...keyed.map(({ row }) => row));
  };
}
