// The headline, and the charts of the run.
const allRows = run.all_rows ?? run.rows;

function drawHeader() {
  const duplicates = allRows - run.entities;
  const share = ((100 * duplicates) / Math.max(allRows, 1)).toFixed(1);
  const { input, level, threshold } = run.settings;
  const time = run.finished_at.slice(0, 16).replace("T", " ");
  $("#headline").append(say("headline", { rows: allRows, entities: run.entities, duplicates, share }));
  $("#about").append(say("about", { input, level: say(level), threshold, time }));
  for (const text of run.warnings ?? []) {
    $("#warnings").append(element("p", { className: "warning" }, say("warning", { text })));
  }
}

// `rows` are labels and values. Each label has a line of its own, so none overprints another.
function chart(id, rows, scale = (value) => value) {
  const most = Math.max(...rows.map(([, value]) => scale(value)), 1e-9);
  const bars = element("div", { id, className: "bars" });
  for (const [label, value] of rows) {
    const bar = element("div", { className: "bar" });
    bar.style.width = `${(100 * scale(value)) / most}%`;
    bars.append(element("span", {}, label), bar, element("span", {}, value.toLocaleString("en")));
  }
  return element("section", {}, element("h2", {}, say(`chart_${id}`)), bars);
}

function drawOverview() {
  const funnel = [
    ["all_rows", allRows],
    run.stages.collapse ? ["places", run.stages.collapse.distinct_places] : ["own_rows", run.rows],
    ["entities", run.entities],
    ...["vague", "empty", "too_long"].map((status) => [status, run.statuses[status]]),
  ];
  const step = 1 / facts.scores.length;
  const scores = facts.scores.map((count, n) => [`${(n * step).toFixed(1)}–${((n + 1) * step).toFixed(1)}`, count]);
  const charts = [
    chart("funnel", funnel.map(([key, count]) => [say(key), count])),
    chart("stages", Object.entries(run.stages).map(([name, stage]) => [name, stage.seconds])),
    chart("sizes", facts.sizes, Math.log1p),
    chart("scores", scores),
  ];
  if (run.issues) charts.push(chart("issues", Object.entries(run.issues).map(([name, count]) => [say(name), count])));
  $("#overview").append(element("div", { className: "cards" }, ...charts));
}
