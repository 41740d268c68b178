// The map of a cluster's nodes against the points.

function nodeCharts() {
  const PER_PAGE = 40;
  const { points, names, percents } = data.nodes;
  const redraw = () => {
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
  const page = pager("nodes", "Nodes", names.length, PER_PAGE, redraw);
  return redraw;
}
