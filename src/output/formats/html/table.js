// Only so many rows are in the page at a time, which keeps ten thousand usable.
const ROWS_AT_A_TIME = 200;

function showTable() {
  const text = (key, title) => ({ key, title, spell: (value) => value });
  const figure = (key, title) => ({ key, title, spell: spellFigure, isNumber: true });
  const columns = [
    text("run", "run"),
    text("op", "op"),
    ...Object.entries(AXES).map(([key, title]) => ({
      key,
      title,
      spell: (value) => spellAxis(key, value),
      isNumber: true,
    })),
    text("variant", "other settings"),
    figure("speed", "speed (GiB/s)"),
    figure("margin", "margin (%)"),
    figure("iops", "IOPS"),
    figure("latency_p99", "p99 (µs)"),
    figure("cpu_per_gib", "CPU (s/GiB)"),
    text("best", "best"),
    text("notes", "notes"),
  ].filter(({ key }) => data.points.some((point) => point[key] !== null && point[key] !== ""));
  const part = (selector) => document.querySelector(`#table ${selector}`);
  const filterOf = rowFilter(columns);
  let [sorted, shown] = [data.points, ROWS_AT_A_TIME];

  const fill = () => {
    let [kept, complaint] = [[], ""];
    try {
      kept = sorted.filter(filterOf(part("input").value));
    } catch (message) {
      complaint = message;
    }
    part("tbody").replaceChildren(
      ...kept.slice(0, shown).map((point) => {
        const row = element("tr", undefined, point.best);
        row.append(
          ...columns.map(({ key, spell, isNumber }) =>
            element("td", spell(point[key]), isNumber ? "number" : ""),
          ),
        );
        return row;
      }),
    );
    part("[role=status]").textContent = kept.length
      ? `${Math.min(shown, kept.length)} of ${kept.length} rows`
      : complaint || `None of the ${sorted.length} rows matches this filter.`;
    part(".more").hidden = kept.length <= shown;
  };
  const heading = ({ key, title, isNumber }) => {
    const [cell, button] = [
      element("th", undefined, isNumber ? "number" : ""),
      element("button", title),
    ];
    button.addEventListener("click", () => {
      const ascends = cell.ariaSort
        ? cell.ariaSort === "descending"
        : !["speed", "iops"].includes(key);
      part("thead")
        .querySelectorAll("th")
        .forEach((other) => other.removeAttribute("aria-sort"));
      cell.ariaSort = ascends ? "ascending" : "descending";
      const order = isNumber ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
      sorted = sorted.toSorted(
        (a, b) =>
          (a[key] === null) - (b[key] === null) || order(a[key], b[key]) * (ascends ? 1 : -1),
      );
      fill();
    });
    cell.append(button);
    return cell;
  };
  part("thead")
    .insertRow()
    .append(...columns.map(heading));
  part("input").addEventListener("input", fill);
  part(".more").addEventListener("click", () => {
    shown += 5 * ROWS_AT_A_TIME;
    fill();
  });
  fill();
}
