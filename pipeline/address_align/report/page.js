"use strict";
// Addresses reach the page only as text nodes.
const facts = JSON.parse(document.getElementById("facts").textContent);
const { run } = facts;
const $ = (selector) => document.querySelector(selector);
const number = (value) => value.toLocaleString("en");

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
const quiet = (...text) => element("div", { className: "quiet" }, ...text);
const withName = (name, address) => [name, address].filter(Boolean).join(" · ");

// `text`, with the characters outside its longest common subsequence with `other` marked.
function marked(text, other = text) {
  const a = [...(text ?? "")], b = [...(other ?? "")];
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
  const line = element("div", { lang: "zh" });
  for (let i = 0, j = 0; i < a.length; ) {
    if (a[i] === b[j]) line.append(a[i++]), j++;
    else if (j < b.length && common[i][j + 1] > common[i + 1][j]) j++;
    else if (line.lastChild?.tagName === "MARK") line.lastChild.append(a[i++]);
    else line.append(element("mark", {}, a[i++]));
  }
  line.normalize();
  return line;
}

function bar(side, share, className = "bar") {
  const node = element("div", { className });
  node.style[side] = `${100 * share}%`;
  return node;
}

function drawBars(selector, rows) {
  const most = Math.max(...rows.map(([, value]) => value), 1e-9);
  for (const [label, value] of rows)
    $(selector).append(element("span", {}, label), bar("width", value / most), element("span", {}, number(value)));
}

function drawColumns(selector, columns) {
  const most = Math.max(...columns.map((column) => column.height), 1e-9);
  for (const { label, top = "", title = "", height, below } of columns) {
    const body = bar("height", (0.7 * height) / most, below ? "bar below" : "bar");
    $(selector).append(element("div", { title }, element("span", {}, top), body, element("span", {}, label)));
  }
}

function drawSummary() {
  const { settings, statuses, stages } = run, apart = run.rows - statuses.ok;
  const rows = run.all_rows ?? run.rows;
  const duplicates = (100 * (rows - run.entities)) / Math.max(rows, 1);
  $("#headline").append(`${number(rows)} rows are ${number(run.entities)} entities; ${duplicates.toFixed(1)}% are duplicates`);
  $("#about").append(`${settings.input} · ${settings.level} level · threshold ${settings.threshold} · ${run.finished_at.slice(0, 16).replace("T", " ")} UTC`);
  $("#warnings").append(...(run.warnings ?? []).map((warning) => element("p", {}, `Warning: ${warning}`)));
  drawBars("#funnel", [
    ["rows", rows],
    settings.append ? ["rows of this run", run.rows] : ["after equal addresses are joined", stages.collapse.distinct_places],
    ["entities, after rules and model", run.entities],
    ["vague rows", statuses.vague],
    ["empty rows", statuses.empty],
    ["too long rows", statuses.too_long],
  ]);
  drawBars("#stages", Object.entries(stages).map(([name, stage]) => [stage.resumed ? `${name} (resumed)` : name, stage.seconds]));
  drawColumns("#sizes", facts.sizes.map(([label, count]) => ({ label, top: number(count), height: Math.log1p(count) })));
  const step = 1 / facts.scores.length;
  drawColumns("#scores", facts.scores.map((count, n) => ({
    label: n % 2 ? "" : (n * step).toFixed(1),
    title: `${number(count)} pairs from ${(n * step).toFixed(2)}`,
    height: count,
    below: (n + 0.5) * step < settings.threshold,
  })));
  const scored = facts.scores.reduce((sum, count) => sum + count);
  $("#scores-note").append(`${number(scored)} pairs that no rule settled and that scored 0.1 or more. Blue ones count as the same.`);
  $("#vague p").append(
    `${number(apart)} rows name no place that can be matched: ${number(statuses.vague)} are vague, ${number(statuses.empty)} empty ` +
    `and ${number(statuses.too_long)} too long. These are the commonest of ${number(facts.vague_read)} vague rows.`,
  );
  $("#changes p").append(run.previous
    ? `Since ${run.previous.finished_at.slice(0, 10)}: ${Object.entries(run.changes).map(([change, count]) => `${number(count)} ${change}`).join(", ")}.`
    : "There was no previous run, so every id is new.");
}

function drawLists() {
  const list = (selector, items, draw) => $(`${selector} ol`).append(...items.map((item) => element("li", {}, element("div", {}, ...draw(item)))));
  const entity = ({ entity_id, size, canonical_name, canonical_address, weakest_score }) => {
    const canonical = withName(canonical_name, canonical_address);
    const { shown = [], count = 0, evidence } = facts.members[entity_id] ?? {};
    const others = shown.filter((address) => address !== canonical);
    const more = count > others.length + 1 ? [quiet(`and ${number(count - others.length - 1)} more spellings`)] : [];
    return [
      quiet(`${entity_id} · ${number(size)} rows · weakest score ${weakest_score.toFixed(2)}`),
      element("strong", {}, marked(canonical, others[0])),
      ...others.map((address) => marked(address, canonical)),
      ...more,
      ...(evidence ? [quiet(`In its weakest pair, ${evidence}`)] : []),
    ];
  };
  list("#largest", facts.largest, entity);
  list("#weakest", facts.weakest, entity);
  list("#vague", facts.vague, ([address, count]) => [marked(address), quiet(`${number(count)} ${count > 1 ? "rows" : "row"}`)]);
  list("#changes", facts.changes, ({ entity_id, change, other_entity_id, address }) => [
    quiet(`${entity_id} ${change} ${{ merged: "into", split: "from" }[change] ?? ""} ${other_entity_id ?? ""}`),
    marked(address),
  ]);
  list("#doubtful", facts.doubtful, ({ a, b, name_a, name_b, score, entity_id_a, entity_id_b, kept_apart, evidence }) => [
    marked(withName(name_a, a), withName(name_b, b)),
    marked(withName(name_b, b), withName(name_a, a)),
    quiet(`score ${score.toFixed(2)} · `, entity_id_a === entity_id_b ? `merged in ${entity_id_a}` : `kept apart${kept_apart ? ` (${kept_apart})` : ""}: ${entity_id_a}, ${entity_id_b}`),
    ...(evidence ? [quiet(evidence)] : []),
  ]);
}

function showTab(id) {
  for (const panel of document.querySelectorAll("[role=tabpanel]")) panel.hidden = panel.id !== id;
  for (const tab of $("#tabs").children) tab.ariaSelected = tab.value === id;
  search();
}

function search() {
  const plain = (text) => text.normalize("NFKC").toLowerCase();
  const words = plain($("#search").value).split(/\s+/);
  for (const item of document.querySelectorAll("li")) item.hidden = !words.every((word) => plain(item.firstChild.textContent).includes(word));
  $("#nothing").hidden = Boolean($("[role=tabpanel]:not([hidden]) li:not([hidden])"));
}

drawSummary();
drawLists();

// Ruling on pairs. A reload keeps the rulings, where the browser lets a local file store anything.
const items = [...document.querySelectorAll("#doubtful li")];
const storageKey = `address-align ${run.input_fingerprint} ${run.finished_at}`;
let rulings = {}, current = 0;
try { rulings = JSON.parse(localStorage.getItem(storageKey)) ?? {}; } catch {}

function refresh() {
  items.forEach((item, n) => {
    item.classList.toggle("current", n === current);
    for (const button of item.querySelectorAll("button")) button.ariaPressed = rulings[n] === button.value;
  });
  const count = Object.keys(rulings).length;
  Object.assign($("#save"), { textContent: `Save ${count} ${count === 1 ? "ruling" : "rulings"}`, disabled: !count });
}

function move(step) {
  let next = current + step;
  while (items[next]?.hidden) next += step;
  if (items[next]) current = next;
  items[current]?.scrollIntoView({ block: "nearest" });
  refresh();
}

function rule(relation) {
  if (!items[current] || items[current].hidden) return move(1);
  if (relation) rulings[current] = relation;
  else delete rulings[current];
  try { localStorage.setItem(storageKey, JSON.stringify(rulings)); } catch {}
  move(relation ? 1 : 0);
}

function undo() {
  if (!rulings[current]) move(-1);
  rule(null);
}

// JSON Lines, since a spreadsheet would run a CSV cell that starts with =.
function save() {
  const lines = Object.entries(rulings).map(([n, relation]) => {
    const { a, b, name_a, name_b } = facts.doubtful[n];
    const names = name_a || name_b ? { name_a, name_b } : {};
    return `${JSON.stringify({ a, b, relation, ...names })}\n`;
  });
  const download = `rulings-${run.finished_at.slice(0, 10)}.jsonl`;
  if (lines.length) element("a", { href: URL.createObjectURL(new Blob(lines)), download }).click();
}

items.forEach((item, n) => {
  for (const value of ["same", "different"])
    item.append(element("button", { value, onclick: () => ((current = n), rule(rulings[n] === value ? null : value)) }, value));
});
for (const { id, dataset } of document.querySelectorAll("[role=tabpanel]"))
  $("#tabs").append(element("button", { role: "tab", value: id, onclick: () => showTab(id) }, dataset.title));
$("#search").oninput = search;
$("#save").onclick = save;
document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target === $("#search")) return ["Escape", "Enter"].includes(event.key) ? event.target.blur() : undefined;
  const ruling = { s: () => rule("same"), d: () => rule("different"), u: undo, j: () => move(1), k: () => move(-1), w: save };
  const action = event.key === "/" ? () => $("#search").focus() : !$("#doubtful").hidden && ruling[event.key.toLowerCase()];
  if (action) event.preventDefault(), action();
};
showTab(items.length ? "doubtful" : "largest");
refresh();
