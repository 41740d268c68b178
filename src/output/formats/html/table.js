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
    text("notes", "notes"),
  ].filter(({ key }) => data.points.some((point) => point[key] !== null && point[key] !== ""));
  const part = (selector) => document.querySelector(`#table ${selector}`);
  const searchable = new Map(
    data.points.map((point) => [
      point,
      columns
        .map(({ key, spell }) => spell(point[key]))
        .join(" ")
        .toLowerCase(),
    ]),
  );
  let [sorted, shown] = [data.points, ROWS_AT_A_TIME];

  // A word such as threads>=4 compares a column; any other is looked for in the row.
  const condition = (word) => {
    const [, key, sign, digits, unit] = word.match(/^(\w+)(<=|>=|=|<|>)([\d.]+)([kmg]?)$/) ?? [];
    if (!columns.some((column) => column.isNumber && column.key === key))
      return (point) => searchable.get(point).includes(word);
    const wanted = digits * 1024 ** (unit ? "kmg".indexOf(unit) + 1 : 0);
    return (point) =>
      point[key] !== null &&
      sign.includes(point[key] < wanted ? "<" : point[key] > wanted ? ">" : "=");
  };
  const fill = () => {
    const conditions = part("input")
      .value.toLowerCase()
      .split(/\s+/)
      .filter(Boolean)
      .map(condition);
    const kept = sorted.filter((point) => conditions.every((holds) => holds(point)));
    part("tbody").replaceChildren(
      ...kept.slice(0, shown).map((point) => {
        const row = element("tr");
        row.append(
          ...columns.map(({ key, spell, isNumber }) =>
            element("td", spell(point[key]), isNumber ? "number" : ""),
          ),
        );
        return row;
      }),
    );
    part("[role=status]").textContent = `${Math.min(shown, kept.length)} of ${kept.length} rows`;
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
