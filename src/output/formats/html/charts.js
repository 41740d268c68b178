// The charts of speed against the settings.

const HEAT_MAPS_AT_A_TIME = 32;
const MOST_DOTS = 1500;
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
          // Where all are equal, they get the light shade of the best.
          zmin: speeds.length > 1 ? speeds[0] : 0,
          zmax: speeds.at(-1),
          hovertext: grid(hoverText),
          hoverinfo: "text",
          hoverongaps: false,
          colorscale: SHADES,
          xgap: 1,
          ygap: 1,
          colorbar: { title: { text: "GiB/s" }, thickness: 8, outlinewidth: 0 },
        };
        const best = [...cells.values()].filter((point) => point.best);
        const figure = (point) => ({
          x: depths.indexOf(point.queue_depth),
          y: blocks.indexOf(point.block_size),
          text: spellFigure(point.speed) + (point.notes ? "*" : ""),
          // Plotly's own grey is too faint on the middle shades.
          font: { color: point.speed - speeds[0] < 0.42 * (speeds.at(-1) - speeds[0]) ? "#fff" : "#000" },
          showarrow: false,
        });
        const hasRoom = depths.length <= 9 && blocks.length <= 12;
        return {
          caption: `${op}, ${threads} thread${threads === 1 ? "" : "s"}`,
          annotations: hasRoom ? [...cells.values()].map(figure) : [],
          shapes: best.flatMap((point) =>
            frame(depths.indexOf(point.queue_depth), blocks.indexOf(point.block_size)),
          ),
          traces: [trace],
          x: { ...x, showgrid: false },
          y: { ...y, showgrid: false },
          height: 220,
        };
      });
    });
}

// Black within white, so that it shows on any shade.
function frame(x, y) {
  const edges = { type: "rect", x0: x - 0.47, x1: x + 0.47, y0: y - 0.46, y1: y + 0.46 };
  return [
    { ...edges, line: { color: "#fff", width: 5 } },
    { ...edges, line: { color: "#000", width: 2 } },
  ];
}

// `wanted` has the settings that the reader chose to hold; the others are the best point's.
function scalingCurves(chosen, ofVariant, runs, wanted) {
  return distinct(chosen.map((point) => point.op)).flatMap((op) => {
    const ofOp = chosen.filter((point) => point.op === op);
    const best = { ...(ofOp.find((point) => point.best) ?? fastest(ofOp)), ...wanted };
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
      y: latencyAxis("p99 latency (ms)", distinct(own.map((point) => point.latency_p99))),
      height: 300,
    };
  });
}

function sweepCharts() {
  if (charted.length === 0) return () => {};
  const newest = (best, point) => (point.date > best.date ? point : best);
  const best = fastest(charted.filter((point) => point.best)) ?? fastest(charted);
  const first = data.histories.length ? charted.reduce(newest) : best;
  const [runs, variants] = ["run", "variant"].map((key) =>
    distinct(charted.map((point) => point[key])),
  );
  const redraw = () => {
    const ofVariant = charted.filter((point) => point.variant === variants[variant()]);
    const chosen = ofVariant.filter((point) => point.run === runs[run()]);
    const overlaid = [runs[run()], ...beside(runs.filter((_, place) => place !== run()))];
    const wanted = held.map(([axis, value]) => [axis, value()]).filter(([, value]) => value);
    draw("heat", maps(heatMaps(chosen)));
    // The choices must stay in reach even where they match nothing.
    document.getElementById("heat").hidden = false;
    draw("scaling", scalingCurves(chosen, ofVariant, overlaid, Object.fromEntries(wanted)));
    if (wanted.length) document.getElementById("scaling").hidden = false;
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
  const count = (key) => distinct(charted.map((point) => point[key])).length;
  const maps = pager("heat", "Maps", count("op") * count("threads"), HEAT_MAPS_AT_A_TIME, redraw);
  const held = Object.entries(AXES).map(([axis, title]) => {
    const values = count(axis) > 1 ? distinct(charted.map((point) => point[axis])) : [];
    const names = ["the best", ...values.map((value) => spellAxis(axis, value))];
    const place = chooser("scaling", title[0].toUpperCase() + title.slice(1), names, 0, redraw);
    return [axis, () => values[place() - 1]];
  });
  const beside = pager("scaling", "Other runs", runs.length - 1, COLOURS.length - 1, redraw);
  return redraw;
}
