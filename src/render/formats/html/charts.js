// Okabe and Ito's colours, each with its own marker, so that no line is told by colour alone.
const COLOURS = [
  "#0072b2",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#d55e00",
  "#999999",
  "#b8a500",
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
const MOST_HEAT_MAPS = 32;
const MOST_DOTS = 1500;
const MOST_CHANGES = 20;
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
    ...rest,
  });
  charts.forEach(({ caption, traces, x, y, height = 260 }, place) => {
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

const SPEED_AXIS = { title: "speed (GiB/s)", rangemode: "tozero" };
const charted = measured.filter((point) => Object.keys(AXES).every((axis) => point[axis] !== null));

function heatMaps(points) {
  return distinct(points.map((point) => point.op))
    .flatMap((op) => {
      const own = points.filter((point) => point.op === op);
      const [depths, blocks, speeds] = ["queue_depth", "block_size", "speed"].map((key) =>
        distinct(own.map((point) => point[key])),
      );
      const [x, y] = [categories("queue_depth", depths), categories("block_size", blocks)];
      return distinct(own.map((point) => point.threads)).map((threads) => {
        const cells = new Map(
          own
            .filter((point) => point.threads === threads)
            .map((point) => [`${point.block_size} ${point.queue_depth}`, point]),
        );
        const grid = (show) =>
          blocks.map((block) =>
            depths
              .map((depth) => cells.get(`${block} ${depth}`))
              .map((point) => (point ? show(point) : null)),
          );
        const trace = {
          type: "heatmap",
          x: x.categoryarray,
          y: y.categoryarray,
          z: grid((point) => point.speed),
          zmin: speeds[0],
          zmax: speeds.at(-1),
          text: grid((point) => spellFigure(point.speed) + (point.notes ? "*" : "")).map((row) =>
            row.map((text) => text ?? ""),
          ),
          texttemplate: depths.length <= 9 && blocks.length <= 12 ? "%{text}" : "",
          hovertext: grid(hoverText),
          hoverinfo: "text",
          hoverongaps: false,
          colorscale: SHADES,
          xgap: 1,
          ygap: 1,
          colorbar: { title: { text: "GiB/s" }, thickness: 8, outlinewidth: 0 },
        };
        const flagged = [...cells.values()].some((point) => point.notes)
          ? " (* has a warning)"
          : "";
        const caption = `${op}, ${threads} thread${threads === 1 ? "" : "s"}${flagged}`;
        return {
          caption,
          traces: [trace],
          x: { ...x, showgrid: false },
          y: { ...y, showgrid: false },
          height: 220,
        };
      });
    })
    .slice(0, MOST_HEAT_MAPS);
}

function scalingCurves(chosen, ofVariant, runs) {
  return distinct(chosen.map((point) => point.op)).flatMap((op) => {
    const best = fastest(chosen.filter((point) => point.op === op));
    return Object.keys(AXES).flatMap((axis) => {
      const held = Object.keys(AXES).filter((other) => other !== axis);
      const along = ofVariant.filter(
        (point) =>
          point.op === op &&
          runs.includes(point.run) &&
          held.every((other) => point[other] === best[other]),
      );
      const values = distinct(along.map((point) => point[axis]));
      const traces = runs.map((run, place) => {
        const own = along.filter((point) => point.run === run).sort((a, b) => a[axis] - b[axis]);
        return {
          ...series(place, run, own),
          mode: "lines+markers",
          x: own.map((point) => spellAxis(axis, point[axis])),
          y: own.map((point) => point.speed),
          error_y: errorBars(own),
        };
      });
      const caption = `${op} at ${held.map((other) => `${AXES[other]} ${spellAxis(other, best[other])}`).join(", ")}`;
      return values.length > 1
        ? [
            {
              caption,
              traces: traces.filter((trace) => trace.x.length),
              x: categories(axis, values),
              y: SPEED_AXIS,
            },
          ]
        : [];
    });
  });
}

function latencyCharts(runs) {
  const timed = measured.filter((point) => point.latency_p99 > 0 && runs.includes(point.run));
  return distinct(timed.map((point) => point.op)).map((op) => {
    const own = timed.filter((point) => point.op === op);
    const every = Math.ceil(own.length / MOST_DOTS);
    const traces = runs.map((run, place) => {
      const dots = own.filter((point, at) => point.run === run && at % every === 0);
      return {
        ...series(place, run, dots),
        mode: "markers",
        x: dots.map((point) => point.speed),
        y: dots.map((point) => point.latency_p99 / 1000),
      };
    });
    const caption = every > 1 ? `${op}, one point in ${every}` : op;
    return {
      caption,
      traces: traces.filter((trace) => trace.x.length),
      x: SPEED_AXIS,
      y: { title: "p99 latency (ms)", type: "log", dtick: "D2", tickformat: "~g" },
      height: 300,
    };
  });
}

function sweepCharts() {
  if (charted.length === 0) return () => {};
  const newest = (best, point) => (point.date > best.date ? point : best);
  const first = data.histories.length ? charted.reduce(newest) : fastest(charted);
  const [runs, variants] = ["run", "variant"].map((key) =>
    distinct(charted.map((point) => point[key])),
  );
  const redraw = () => {
    const ofVariant = charted.filter((point) => point.variant === variants[variant()]);
    const chosen = ofVariant.filter((point) => point.run === runs[run()]);
    const overlaid = [
      runs[run()],
      ...runs.filter((_, place) => place !== run()).slice(1 - COLOURS.length),
    ];
    draw("heat", heatMaps(chosen));
    // The choices must stay in reach even where they match nothing.
    document.getElementById("heat").hidden = false;
    draw("scaling", scalingCurves(chosen, ofVariant, overlaid));
    draw("latency", latencyCharts(overlaid));
  };
  const run = chooser("heat", "Run", runs, runs.indexOf(first.run), redraw);
  const variant = chooser(
    "heat",
    "Other settings",
    variants,
    variants.indexOf(first.variant),
    redraw,
  );
  return redraw;
}

function timelineCharts() {
  const nameOf = (timeline) =>
    spellPoint(data.points[timeline.point]).replace("mixed read", "mixed");
  const names = [...new Set(data.timelines.map(nameOf))];
  const redraw = () => {
    const own = data.timelines
      .filter((timeline) => nameOf(timeline) === names[chosen()])
      .slice(0, COLOURS.length);
    const chart = (key, caption, y) => {
      const traces = own.map((timeline, place) => ({
        ...series(place, data.points[timeline.point].run, []),
        mode: "lines",
        hoverinfo: "x+y",
        x: timeline[key].map(([at]) => at),
        y: timeline[key].map(([, figure]) => figure),
      }));
      return own.some((timeline) => timeline[key].length)
        ? [{ caption, traces, x: { title: "time (s)", rangemode: "tozero" }, y }]
        : [];
    };
    draw("timeline", [
      ...chart("speeds", names[chosen()], SPEED_AXIS),
      ...chart("temperatures", "the hottest drive", { title: "temperature (°C)" }),
    ]);
  };
  const chosen = chooser("timeline", "Point", names, 0, redraw);
  return redraw;
}

function historyCharts() {
  const nameOf = (history) => spellPoint(data.points[history.points[0]]);
  const moment = (point) =>
    new Date(point.date * 1000).toISOString().slice(0, 19).replace("T", " ");
  const percent = (change) =>
    `${change.ratio > 1 ? "+" : ""}${(100 * (change.ratio - 1)).toFixed(0)}%`;
  const names = [...new Set(data.histories.map(nameOf))];
  const changes = data.histories.flatMap((history) =>
    history.changes.map((change) => ({ ...change, history, at: data.points[change.point] })),
  );
  changes.sort((a, b) => b.at.date - a.at.date || a.ratio - b.ratio);
  const lines = changes
    .slice(0, MOST_CHANGES)
    .map((change) =>
      [moment(change.at).slice(0, 10), change.history.host, nameOf(change.history), percent(change)]
        .filter(Boolean)
        .join(" · "),
    );
  if (changes.length > MOST_CHANGES)
    lines.push(`and ${changes.length - MOST_CHANGES} more changes`);
  document
    .querySelector("#history ul")
    .append(
      ...(lines.length ? lines : ["No point changed beyond the noise."]).map((line) =>
        element("li", line),
      ),
    );
  const redraw = () => {
    const all = data.histories.filter((history) => nameOf(history) === names[chosen()]);
    const own = all
      .toSorted((a, b) => Math.sign(b.changes.length) - Math.sign(a.changes.length))
      .slice(0, COLOURS.length);
    const traces = own.map((history, place) => {
      const runs = history.points.map((at) => data.points[at]);
      return {
        ...series(place, history.host, runs),
        mode: "lines+markers",
        x: runs.map(moment),
        y: runs.map((point) => point.speed),
        error_y: errorBars(runs),
      };
    });
    const marks = changes.filter((change) => own.includes(change.history));
    traces.push({
      mode: "markers+text",
      x: marks.map((mark) => moment(mark.at)),
      y: marks.map((mark) => mark.at.speed),
      text: marks.map(percent),
      textposition: "bottom left",
      marker: { symbol: "circle-open", size: 18, color: "#d55e00", line: { width: 2 } },
      hoverinfo: "skip",
      showlegend: false,
      cliponaxis: false,
    });
    const caption =
      names[chosen()] + (all.length > own.length ? ` (${own.length} of ${all.length} hosts)` : "");
    draw(
      "history",
      own.length
        ? [
            {
              caption,
              traces,
              x: { title: "date (UTC)", type: "date" },
              y: SPEED_AXIS,
              height: 300,
            },
          ]
        : [],
    );
  };
  const chosen = chooser(
    "history",
    "Point",
    names,
    changes.length ? names.indexOf(nameOf(changes[0].history)) : 0,
    redraw,
  );
  return redraw;
}

function nodeCharts() {
  const PER_PAGE = 40;
  const { points, names, percents } = data.nodes;
  const starts = names.map((_, place) => place).filter((place) => place % PER_PAGE === 0);
  const redraw = () => {
    const page = (all) => all.slice(starts[chosen()], starts[chosen()] + PER_PAGE);
    const trace = {
      type: "heatmap",
      x: points.map(inert),
      y: page(names).map(inert),
      z: page(percents),
      zmin: 40,
      zmax: 110,
      colorscale: SHADES,
      xgap: 1,
      ygap: 1,
      hovertemplate: "%{y}<br>%{x}<br>%{z}% of the median<extra></extra>",
      hoverongaps: false,
      colorbar: { title: { text: "% of the<br>median" }, thickness: 8, outlinewidth: 0 },
    };
    const axis = (title) => ({ title, type: "category", showgrid: false });
    const y = { ...axis("node"), autorange: "reversed", dtick: 1 };
    const chart = {
      caption: "the slowest nodes first",
      traces: [trace],
      x: axis("point (t: threads, d: depth)"),
      y,
      height: 220 + 14 * trace.y.length,
    };
    draw("nodes", names.length ? [chart] : []);
  };
  const chosen = chooser(
    "nodes",
    "Nodes",
    starts.map((start) => `${start + 1} to ${Math.min(start + PER_PAGE, names.length)}`),
    0,
    redraw,
  );
  return redraw;
}
