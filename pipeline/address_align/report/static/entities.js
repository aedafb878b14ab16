// An entity with its members, why each joined, and a button to take one out.
const MEMBERS_AT_FIRST = 6;
const takeOutButtons = new Map(); // each with a function that gives the pairs that it rules on

const spellingOf = ([address, name]) => withName(name, address);

function whyJoined(entity, [, , through, score, decidedBy, evidence]) {
  if (through === null) return [];
  const other = spellingOf(entity.members[through]);
  const tie = through ? say("joined_through", { other }) : say("joined_directly");
  return [quiet(tie, say("score", { score: score.toFixed(2) }), reasonFor(decidedBy), evidenceIn(evidence))];
}

// A member is ruled different from every other. With fewer rulings, others could leave with it, or in its place.
function takeOutButton(entity, number) {
  const [a, name_a] = entity.members[number];
  const pairs = () => entity.members.toSpliced(number, 1).map(([b, name_b]) => ({ a, b, name_a, name_b }));
  const node = button("", () => ruleAll(pairs(), isOut(pairs()) ? null : "different"), { className: "take-out" });
  takeOutButtons.set(node, pairs);
  refreshTakeOut(node, pairs);
  return node;
}

const isOut = (pairs) => pairs.every((pair) => relationOf(pair) === "different");

function refreshTakeOut(node, pairs) {
  const hasLeft = (changes.size > 0 || applied.size > 0) && isOut(pairs());
  node.textContent = say(hasLeft ? "taken_out" : "take_out");
  node.setAttribute("aria-pressed", hasLeft);
}

function refreshEntities() {
  for (const [node, pairs] of takeOutButtons) {
    if (node.isConnected) refreshTakeOut(node, pairs);
    else takeOutButtons.delete(node);
  }
}

// Rows that are written alike, and differ only in their points.
function whyAlikeJoined(entity, member) {
  const twin = entity.twins.find((own) => spellingOf(own) === spellingOf(member));
  if (!twin) return [];
  const [, , , score, decidedBy, evidence] = twin;
  return [quiet(say("joined_alike"), say("score", { score: score.toFixed(2) }), reasonFor(decidedBy), evidenceIn(evidence))];
}

function drawMember(entity, number) {
  const member = entity.members[number];
  const text = marked(spellingOf(member), spellingOf(entity.members[0]));
  const texts = [number ? text : element("strong", {}, text), ...whyJoined(entity, member), ...whyAlikeJoined(entity, member)];
  const node = line(texts, entity.members.length > 1 ? [takeOutButton(entity, number)] : []);
  node.classList.add("member");
  return node;
}

function drawEntity(entity) {
  const numbers = [...entity.members.keys()];
  const drawMembers = (some) => some.map((number) => drawMember(entity, number));
  const weakest = entity.weakest === null ? "" : say("weakest_score", { score: entity.weakest.toFixed(2) });
  const toSite = canShowSite(entity.site) ? [button(say("its_site"), () => searchFor(entity.site))] : [];
  const nodes = [line([quiet(entity.id, say("rows", { count: entity.size }), weakest)], toSite)];
  nodes.push(...drawMembers(numbers.slice(0, MEMBERS_AT_FIRST)));

  const rest = numbers.slice(MEMBERS_AT_FIRST);
  const more = button(say("more_spellings", { count: rest.length }), () => more.replaceWith(...drawMembers(rest)));
  if (rest.length) nodes.push(more);
  if (entity.cut) nodes.push(quiet(say("entity_cut")));
  return nodes;
}

function whatThePageHolds() {
  if (facts.entities.length === run.entities) return say("holds_all");
  const counts = { held: facts.with_spellings_held, count: facts.with_spellings };
  return say(counts.held < counts.count ? "holds_some" : "holds_spellings", counts);
}

function drawEntityLists() {
  const merged = facts.entities.filter((entity) => entity.size > 1);
  const byId = new Map(merged.map((entity) => [entity.id, entity]));
  const largest = facts.largest.map((id) => byId.get(id));
  const weakest = merged.filter((entity) => entity.weakest < 1).sort((one, other) => one.weakest - other.weakest);
  $("#largest").append(paragraph(say("largest_about", { count: largest.length })), pagedList(largest, drawEntity));
  $("#weakest").append(paragraph(whatThePageHolds()), pagedList(weakest, drawEntity));
}
