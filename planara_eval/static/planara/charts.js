// Draws each <canvas data-chart> with the Chart.js that Unfold loads. planara_eval/dashboard/charts.py makes the data.
(() => {
  // Never 100% while something fails, nor 0% while something passes.
  const percent = (value) => `${+((value > 0 && value < 1 ? Math.min(Math.max(value, 0.001), 0.999) : value) * 100).toFixed(1)}%`;
  // The y axis covers at least `span`, so that the noise of a steady figure doesn't fill the chart.
  const UNITS = {
    percent: { span: 0.1, format: percent },
    pass_rate: { span: 0.5, format: percent },
    score: { span: 0.1, format: (value) => value.toFixed(2) },
    milliseconds: { span: 20, format: (value) => (value < 1000 ? `${value.toFixed(0)} ms` : `${(value / 1000).toFixed(1)} s`) },
    count: { span: 10, format: (value) => Math.round(value).toLocaleString("en") },
    cost: { span: 0.0001, format: (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 }) },
  };
  const LABEL_WIDTH = 80;
  // Chart.js calls these at each update, so the colours follow the theme.
  const css = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(name);

  // Staging runs are dots beside the line, which passes over them.
  function datasets({ columns, series }) {
    const lines = Object.entries(series).map(([label, values]) => ({ label, data: values.map((y, x) => ({ x, y })) }));
    const isStaging = ({ x }) => columns[x].mark === "staging";
    const color = ({ raw }) => css(columns[raw?.x]?.mark === "bad" ? "--ev-failed" : "--pl-link")();
    const isAlone = (data, index) => data[index - 1]?.y == null && data[index + 1]?.y == null;
    const hasDot = ({ raw, dataset, dataIndex }) => columns[raw?.x]?.mark || dataIndex === dataset.data.length - 1 || isAlone(dataset.data, dataIndex);
    const styles = [
      { borderColor: css("--pl-link"), borderWidth: 2, pointBackgroundColor: color, pointBorderColor: color, pointRadius: (point) => (hasDot(point) ? (columns.length < 80 ? 3.5 : 2) : 0) },
      { borderColor: css("--color-base-400"), borderWidth: 1.5, pointRadius: 0 },
    ];
    const diamond = { showLine: false, pointStyle: "rectRot", pointRadius: 5, borderWidth: 2, borderColor: css("--ev-unsure"), backgroundColor: css("--pl-surface") };
    return [
      ...lines.map((line, n) => ({ ...line, ...styles[n], data: line.data.filter((point) => !isStaging(point)) })),
      ...lines.map((line, n) => ({ ...line, ...diamond, ...(n ? { pointRadius: 0 } : {}), data: line.data.filter(isStaging) })),
    ];
  }

  // As many labels as fit: first those of runs with a critical alert, then the newest.
  function labelled(columns, width) {
    const wanted = [...columns.keys()].filter((x) => columns[x].label).reverse();
    wanted.sort((a, b) => (columns[b].mark === "bad") - (columns[a].mark === "bad"));
    const isApart = (a, b) => (Math.abs(a - b) * width) / columns.length >= LABEL_WIDTH;
    return wanted.reduce((kept, x) => (kept.every((other) => isApart(x, other)) ? [...kept, x] : kept), []);
  }

  function draw(canvas) {
    const data = JSON.parse(canvas.dataset.chart);
    const { columns } = data;
    const { span, format } = UNITS[data.unit];
    const highest = Math.max(span, ...Object.values(data.series).flat());
    const axis = (position, ticksAt, callback, family, size) => ({
      type: "linear", position, min: -0.5, max: columns.length - 0.5,
      afterBuildTicks: (scale) => (scale.ticks = ticksAt(scale.chart.width).sort((a, b) => a - b).map((value) => ({ value }))),
      ticks: { callback, autoSkip: false, maxRotation: 0, color: css("--pl-muted"), font: { family, size } },
      grid: { display: position === "top", drawTicks: false, color: css("--pl-muted") },
      border: { display: false, dash: [3, 3] },
    });
    return new Chart(canvas, {
      type: "line",
      data: { datasets: datasets(data) },
      options: {
        animation: false, maintainAspectRatio: false, clip: false, layout: { padding: 6 },
        interaction: { mode: "nearest", axis: "x", intersect: false },
        onClick: ({ x }, _, chart) => {
          const column = columns[Math.round(chart.scales.x.getValueForPixel(x))];
          if (column) location.href = column.link;
        },
        scales: {
          x: axis("bottom", (width) => ("labels" in canvas.dataset ? labelled(columns, width) : []), (x) => columns[x].label, "ui-monospace, monospace", 11),
          locks: axis("top", () => [...columns.keys()].filter((x) => columns[x].is_locked), () => "lock", "Material Symbols Outlined", 14),
          y: {
            suggestedMin: highest - span, suggestedMax: highest, border: { display: false }, grid: { color: css("--pl-line") },
            ticks: { callback: format, maxTicksLimit: 6, color: css("--pl-muted"), font: { size: 11 } },
          },
        },
        plugins: {
          legend: { display: false },
          tooltip: {
            displayColors: false,
            callbacks: { title: ([{ raw }]) => columns[raw.x].notes, label: ({ dataset, raw }) => `${dataset.label} ${format(raw.y)}` },
          },
        },
      },
    });
  }

  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const charts = [...document.querySelectorAll("canvas[data-chart]")].map(draw);
  const update = () => charts.forEach((chart) => chart.update());
  document.fonts.load('14px "Material Symbols Outlined"').then(update);
  new MutationObserver(update).observe(document.documentElement, { attributeFilter: ["class"] });
})();
