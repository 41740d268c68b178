// The charts of speed within a run, and from run to run.

function longestGroup(items, nameOf) {
  const counts = new Map();
  items.map(nameOf).forEach((name) => counts.set(name, (counts.get(name) ?? 0) + 1));
  return Math.max(0, ...counts.values());
}

function timelineCharts() {
  const nameOf = (timeline) =>
    spellPoint(data.points[timeline.point]).replace("mixed read", "mixed");
  const names = [...new Set(data.timelines.map(nameOf))];
  const redraw = () => {
    const own = page(data.timelines.filter((timeline) => nameOf(timeline) === names[chosen()]));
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
  const most = data.most_timelines;
  const label = data.timelines.length < most ? "Point" : `Point (of the ${most} longest)`;
  const chosen = chooser("timeline", label, names, 0, redraw);
  const runs = longestGroup(data.timelines, nameOf);
  const page = pager("timeline", "Runs", runs, COLOURS.length, redraw);
  return redraw;
}

function historyCharts() {
  const nameOf = (history) => spellPoint(data.points[history.points[0]]);
  const moment = (point) =>
    new Date(point.date * 1000).toISOString().slice(0, 19).replace("T", " ");
  const percent = (change) =>
    `${change.ratio > 1 ? "+" : ""}${(100 * (change.ratio - 1)).toFixed(0)}%`;
  const spell = (change) =>
    change.since === null
      ? percent(change)
      : `gradually since ${moment(data.points[change.since]).slice(0, 10)}: ${percent(change)}`;
  const names = [...new Set(data.histories.map(nameOf))];
  const changes = data.histories.flatMap((history) =>
    history.changes.map((change) => ({ ...change, history, at: data.points[change.point] })),
  );
  changes.sort((a, b) => b.at.date - a.at.date || a.ratio - b.ratio);
  const line = (at, history, what) =>
    [moment(at).slice(0, 10), history.host, nameOf(history), what].filter(Boolean).join(" · ");
  const lines = [
    ...data.histories
      .filter((history) => history.failing_since !== null)
      .map((history) => line(data.points[history.failing_since], history, "no drive's speed since then")),
    ...changes.map((change) => line(change.at, change.history, spell(change))),
  ];
  if (lines.length > 1) document.querySelector("#history .count").append(`${lines.length} changes:`);
  document
    .querySelector("#history ul")
    .append(
      ...(lines.length ? lines : ["No point changed beyond the noise."]).map((line) =>
        element("li", line),
      ),
    );
  const redraw = () => {
    const all = data.histories.filter((history) => nameOf(history) === names[chosen()]);
    const own = page(
      all.toSorted((a, b) => Math.sign(b.changes.length) - Math.sign(a.changes.length)),
    );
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
  const hosts = longestGroup(data.histories, nameOf);
  const page = pager("history", "Hosts", hosts, COLOURS.length, redraw);
  return redraw;
}
