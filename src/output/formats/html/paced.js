// Latency against a paced load.

function pacedCharts() {
  const most = Math.max(0, ...data.paced.map((chart) => chart.curves.length));
  const chartOf = ({ caption, x, curves }) => {
    const traces = chosen(curves).flatMap(({ name, dots }, place) => {
      dots.sort((a, b) => a.rate - b.rate);
      const points = dots.map((dot) => data.points[dot.point]);
      const own = series(place, name || "p99", points);
      const symbol = points.map(
        (point) => own.marker.symbol + (point.notes.includes("behind-rate") ? "-open" : ""),
      );
      const line = { mode: "lines+markers", x: dots.map((dot) => dot.rate) };
      return [
        {
          ...own,
          ...line,
          marker: { ...own.marker, symbol },
          y: points.map((point) => point.latency_p99 / 1000),
        },
        {
          ...own,
          ...line,
          name: "",
          showlegend: false,
          line: { ...own.line, dash: "dot" },
          marker: { ...own.marker, symbol, size: 4 },
          y: dots.map((dot) => (dot.p50 === null ? null : dot.p50 / 1000)),
        },
      ];
    });
    const y = latencyAxis("latency (ms)", distinct(traces.flatMap((it) => it.y).filter(Boolean)));
    return { caption, traces, x: { title: x, rangemode: "tozero" }, y, height: 300 };
  };
  const redraw = () => draw("paced", data.paced.map(chartOf));
  const chosen = pager("paced", "Curves", most, COLOURS.length, redraw);
  return redraw;
}
