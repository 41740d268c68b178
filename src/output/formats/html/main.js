showSummary();
showTable();
const drawings = [nodeCharts(), historyCharts(), sweepCharts(), pacedCharts(), timelineCharts()];
let [drawnWidth, resizing] = [0, undefined];

function drawAll() {
  drawnWidth = document.body.clientWidth;
  drawings.forEach((redraw) => redraw());
}

drawAll();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => document.body.clientWidth !== drawnWidth && drawAll(), 150);
});
for (const [event, isPrinting] of [
  ["beforeprint", true],
  ["afterprint", false],
]) {
  addEventListener(event, () => {
    printing = isPrinting;
    drawAll();
  });
}
