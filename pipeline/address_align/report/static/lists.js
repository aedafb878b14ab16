// The tabs for rulings, changes, rows that were not matched, and synonyms.
function stateOf(ruling) {
  if (isUnsaved(ruling)) return "unsaved";
  return isApplied(ruling) ? applied.get(keyOf(ruling)).outcome : "saved";
}

function drawRuling(ruling) {
  const state = quiet(say(ruling.relation ?? "removed"), say(stateOf(ruling)));
  if (!ruling.relation) return [line([...bothMarked(ruling), state], [])];
  const pair = { ...ruling, sample: undefined };
  const opposite = ruling.relation === "same" ? "different" : "same";
  const buttons = [button(say(`make_${opposite}`), () => rule(pair, opposite)), button(say("remove"), () => rule(pair, null))];
  return [line([...bothMarked(ruling), state], buttons)];
}

function drawRulings() {
  const listed = allRulings().filter((ruling) => ruling.relation || isUnsaved(ruling));
  $("#rulings").replaceChildren(
    paragraph(say("rulings_about")),
    button(say("forget_saved"), forgetSavedRulings),
    pagedList(listed.reverse(), drawRuling),
  );
}

function drawChange({ entity_id, change, other_entity_id, address, other }) {
  const nodes = [quiet(say(`id_${change}`, { id: entity_id })), marked(address, other ?? address)];
  if (other_entity_id) nodes.push(quiet(say(`other_${change}`, { id: other_entity_id })), marked(other, address ?? other));
  return nodes;
}

function drawChanges() {
  if (!run.previous) return $("#changes").append(paragraph(say("first_run")));
  const count = Object.values(run.changes).reduce((sum, each) => sum + each);
  $("#changes").append(paragraph(say("changes_about", { ...run.changes, day: run.previous.finished_at.slice(0, 10) })));
  if (facts.changes.length < count) $("#changes").append(paragraph(say("changes_cut", { shown: facts.changes.length, count })));
  const list = element("div", {});
  const kinds = ["all", ...new Set(facts.changes.map(({ change }) => change))];
  const filters = kinds.map((kind) => button(say(`kind_${kind}`), () => show(kind), { value: kind }));
  function show(kind) {
    for (const filter of filters) filter.setAttribute("aria-pressed", filter.value === kind);
    list.replaceChildren(pagedList(facts.changes.filter(({ change }) => [change, "all"].includes(kind)), drawChange));
  }
  $("#changes").append(element("div", { className: "actions" }, ...filters), list);
  show("all");
}

function drawUnmatched() {
  $("#unmatched").append(
    paragraph(say("unmatched_about", { ...run.statuses, read: facts.vague_read })),
    pagedList(facts.too_long, (row) => [say("too_long_row", row)]),
    pagedList(facts.vague, ([address, count]) => [marked(address), quiet(say("rows", { count }))]),
  );
}

function drawSynonyms() {
  const draw = ({ name, same_as, city, support }) => [
    marked(`${name} = ${same_as}`),
    quiet(city, say("support", { count: support })),
  ];
  const about = say(facts.suggestions.length ? "synonyms_about" : "nothing");
  $("#synonyms").append(paragraph(about), pagedList(facts.suggestions, draw));
}
