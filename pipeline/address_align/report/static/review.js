// The doubtful pairs, and the cursor that says which of them a key rules on.
const pairItems = [];
let cursor = 0;

function drawDoubtfulPair(pair, number) {
  const isMerged = pair.entity_id_a === pair.entity_id_b;
  const texts = [
    ...bothMarked(pair),
    quiet(
      say("score", { score: pair.score.toFixed(2) }),
      say(isMerged ? "now_merged" : "now_apart", { id: pair.entity_id_a, other: pair.entity_id_b }),
      reasonFor(pair.kept_apart ?? pair.decided_by),
    ),
    quiet(evidenceIn(pair.evidence)),
  ];
  const buttons = ["same", "different"].map((value) => button(say(value), () => rule(pair, value), { value }));
  buttons.push(button(say("remove"), () => removeRuling(pair), { className: "remove" }));
  const item = element("li", { tabIndex: -1 }, line(texts, buttons));
  for (const event of ["click", "focusin"]) item.addEventListener(event, () => setCursor(number));
  return item;
}

function drawDoubtful() {
  pairItems.push(...facts.doubtful.map(drawDoubtfulPair));
  const about = pairItems.length ? say("doubtful_about", { shown: pairItems.length, count: facts.open_pairs }) : say("nothing");
  const overrides = run.overrides.read ? say("overrides_about", run.overrides) : "";
  $("#doubtful").append(paragraph(`${about} ${overrides}`), quiet(say("keys")), element("ol", {}, ...pairItems));
}

function refreshDoubtful() {
  pairItems.forEach((item, number) => {
    const relation = relationOf(facts.doubtful[number]);
    for (const own of item.querySelectorAll("button[value]")) own.setAttribute("aria-pressed", own.value === relation);
    item.querySelector(".remove").disabled = !relation;
  });
}

function setCursor(number) {
  if (!pairItems[number]) return;
  pairItems[cursor].classList.remove("current");
  cursor = number;
  pairItems[cursor].classList.add("current");
}

// The focus goes along, so that Space cannot press the button of an earlier pair.
function goTo(number) {
  setCursor(number);
  pairItems[cursor]?.focus({ preventScroll: true });
  pairItems[cursor]?.scrollIntoView({ block: "nearest" });
}

function isInView(item) {
  const { top, bottom } = item.getBoundingClientRect();
  const middle = (top + bottom) / 2;
  return middle > $("#bar").getBoundingClientRect().bottom && middle < innerHeight;
}

const isUnruled = (number) => !relationOf(facts.doubtful[number]);

// A key never rules on a pair that is off the screen, and changes a ruling only under the cursor.
function ruleAtCursor(relation) {
  const inView = [...pairItems.keys()].filter((number) => isInView(pairItems[number]));
  const number = inView.includes(cursor) ? cursor : inView.find(isUnruled);
  if (number === undefined) return goTo(inView[0] ?? cursor);
  setCursor(number);
  rule(facts.doubtful[cursor], relation);
  goTo(cursor + 1);
}

function undoAndShow() {
  const key = undoRuling();
  const number = facts.doubtful.findIndex((pair) => keyOf(pair) === key);
  if (number >= 0 && !$("#doubtful").hidden) goTo(number);
}

// After a reload, the reviewer goes on below the pair that was ruled last.
function resumeReview() {
  const ruledAt = facts.doubtful.map((pair) => rulings.get(keyOf(pair))?.at ?? 0);
  const last = Math.max(0, ...ruledAt);
  if (!last) return setCursor(0);
  history.scrollRestoration = "manual";
  goTo(Math.min(ruledAt.indexOf(last) + 1, pairItems.length - 1));
}
