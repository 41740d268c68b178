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

// Offers the choices if there are several, and gives a function for the chosen one's place.
function chooser(section, label, choices, first, redraw) {
  const select = element("select");
  choices.forEach((choice) => select.append(element("option", choice || "-")));
  select.selectedIndex = first;
  select.addEventListener("change", redraw);
  const labelled = element("label", label + " ");
  labelled.append(select);
  if (choices.length > 1) document.querySelector(`#${section} .controls`).append(labelled);
  return () => select.selectedIndex;
}
