// What all charts share.

// Okabe and Ito's hues, each with its own marker, so that no line is told by colour alone. Their
// lightness gives a contrast of at least 3 on both the light and the dark page.
const COLOURS = [
  "#0f7fc2",
  "#b87f00",
  "#009e73",
  "#c4689b",
  "#3a96c9",
  "#d55e00",
  "#858585",
  "#948500",
];
const MARKERS = [
  "circle",
  "square",
  "diamond",
  "triangle-up",
  "cross",
  "x",
  "triangle-down",
  "star",
];
const SHADES = data.shades.map((rgb, place) => [place / (data.shades.length - 1), `rgb(${rgb})`]);
let printing = false;

// Plotly reads tags in its text.
function inert(text) {
  return text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
}

function legendName(name) {
  return inert(name.length > 44 ? `${name.slice(0, 20)}…${name.slice(-23)}` : name);
}

function hoverText(point) {
  return [
    point.run,
    ...spellPoint(point).split(", "),
    `${spellFigure(point.speed)} GiB/s`,
    point.notes,
  ]
    .filter(Boolean)
    .map(inert)
    .join("<br>");
}

function series(place, name, points) {
  const color = COLOURS[place];
  return {
    name: legendName(name),
    line: { color },
    marker: { color, symbol: MARKERS[place], size: 7 },
    hoverinfo: "text",
    hovertext: points.map(hoverText),
  };
}

function errorBars(points) {
  const reach = (most) =>
    points.map((point) =>
      point.margin === null ? null : (point.speed * Math.min(point.margin, most)) / 100,
    );
  return {
    symmetric: false,
    array: reach(Infinity),
    arrayminus: reach(100),
    thickness: 1,
    width: 3,
  };
}

// Each chart is a caption, traces and the two axes.
function draw(section, charts) {
  const holder = document.querySelector(`#${section} .charts`);
  holder.querySelectorAll(".js-plotly-plot").forEach((old) => Plotly.purge(old));
  document.getElementById(section).hidden = charts.length === 0;
  holder.replaceChildren(...charts.map(() => element("figure")));
  const dark = !printing && matchMedia("(prefers-color-scheme: dark)").matches;
  const [ink, rule] = dark ? ["#e6e9ed", "#3a424c"] : ["#1b1f24", "#d0d7de"];
  const axis = ({ title, ...rest }) => ({
    title: { text: title, standoff: 6 },
    gridcolor: rule,
    zerolinecolor: rule,
    automargin: true,
    // Or a swipe would zoom the chart, where it is meant to scroll the page.
    fixedrange: true,
    ...rest,
  });
  charts.forEach(({ caption, traces, x, y, shapes, annotations, height = 260 }, place) => {
    const [figure, canvas] = [holder.children[place], element("div")];
    figure.append(element("figcaption", caption), canvas);
    const named = traces.filter((trace) => trace.name).length;
    const layout = {
      width: printing ? (holder.classList.contains("wide") ? 680 : 330) : figure.clientWidth,
      height: height + (named > 1 ? 20 * Math.ceil(named / 2) : 0),
      margin: { l: 48, r: 8, t: 8, b: 40 },
      font: { color: ink, family: "system-ui, sans-serif", size: 11 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      dragmode: false,
      shapes,
      annotations,
      showlegend: named > 1,
      legend: { orientation: "h", y: 1, yanchor: "bottom" },
      xaxis: axis(x),
      yaxis: axis(y),
    };
    Plotly.newPlot(canvas, traces, layout, { displayModeBar: false });
  });
}

function categories(axis, values) {
  const title = axis === "block_size" ? "block size (bytes)" : AXES[axis];
  return {
    title,
    type: "category",
    categoryorder: "array",
    categoryarray: values.map((value) => spellAxis(axis, value)),
  };
}

function latencyAxis(title, sorted) {
  // Within a narrow range, a logarithmic axis may have no tick at all.
  const scale = sorted.at(-1) > 10 * sorted[0] ? { type: "log", dtick: "D2" } : {};
  return { title, tickformat: "~g", ...scale };
}

const SPEED_AXIS = { title: "speed (GiB/s)", rangemode: "tozero" };
