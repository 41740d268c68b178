// The data, and the ways to spell and show it. Nothing here ever sets innerHTML.
const data = JSON.parse(document.getElementById("data").textContent);
const measured = data.points.filter((point) => point.speed !== null);
const AXES = { threads: "threads", queue_depth: "queue depth", block_size: "block size" };

function element(tag, text, className) {
  const made = document.createElement(tag);
  if (text !== undefined) made.textContent = text;
  if (className) made.className = className;
  return made;
}

function distinct(values) {
  return [...new Set(values)].sort((a, b) =>
    typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }),
  );
}

function fastest(points) {
  return points.reduce((best, point) => (point.speed > best.speed ? point : best), points[0]);
}

function spellAxis(axis, value) {
  if (value === null) return "-";
  const unit =
    axis === "block_size" &&
    [
      [2 ** 30, "G"],
      [2 ** 20, "M"],
      [2 ** 10, "K"],
    ].find(([bytes]) => value % bytes === 0);
  return unit ? value / unit[0] + unit[1] : String(value);
}

function spellFigure(figure) {
  return figure === null ? "-" : figure >= 100 ? figure.toFixed(0) : figure.toPrecision(3);
}

function spellPoint(point) {
  const axes = Object.keys(AXES).map((axis) => `${axis}=${spellAxis(axis, point[axis])}`);
  return [point.op, ...axes, point.variant].filter(Boolean).join(", ");
}

// Offers so many of a list's items at a time, and gives a function that cuts the chosen ones out.
function pager(section, label, length, perPage, redraw) {
  const starts = Array.from({ length: Math.ceil(length / perPage) }, (_, page) => page * perPage);
  const names = starts.map((start) => `${start + 1} to ${Math.min(start + perPage, length)}`);
  const chosen = chooser(section, label, names, 0, redraw);
  return (all) => {
    // A shorter list has only its own last page.
    const start = Math.min(chosen(), Math.ceil(all.length / perPage) - 1) * perPage;
    return all.slice(start, start + perPage);
  };
}

// Offers the choices if there are several, and gives a function for the chosen one's place.
function chooser(section, label, choices, first, redraw) {
  const select = element("select");
  // After Back, the browser would restore the choice without a word to the charts.
  select.autocomplete = "off";
  choices.forEach((choice) => select.append(element("option", choice || "-")));
  select.selectedIndex = first;
  select.addEventListener("change", redraw);
  const labelled = element("label", label + " ");
  labelled.append(select);
  if (choices.length > 1) document.querySelector(`#${section} .controls`).append(labelled);
  return () => select.selectedIndex;
}
