// The tabs for rulings, changes, rows that were not matched, and synonyms.
function drawRuling(ruling) {
  const isOwn = rulings.has(keyOf(ruling));
  const state = isApplied(ruling) ? "applied" : ruling.saved ? "saved" : "unsaved";
  const buttons = isOwn && state !== "applied" ? [button(say("remove"), () => removeRuling(ruling))] : [];
  return [line([...bothMarked(ruling), quiet(say(ruling.relation), say(state))], buttons)];
}

function drawRulings() {
  const earlier = [...applied].filter(([key]) => !rulings.has(key)).map(([, pair]) => pair);
  $("#rulings").replaceChildren(
    paragraph(say("rulings_about")),
    button(say("forget_saved"), forgetSavedRulings),
    pagedList([...rulingsInOrder().reverse(), ...earlier], drawRuling),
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
  $("#changes").append(pagedList(facts.changes, drawChange));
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
