// A list of pairs to rule on, and the cursor that says which of them a key rules on.
const reviews = [];
const openReview = () => reviews.find((review) => !review.panel.hidden);

function isInView(item) {
  const { top, bottom } = item.getBoundingClientRect();
  const middle = (top + bottom) / 2;
  return middle > $("#bar").getBoundingClientRect().bottom && middle < innerHeight;
}

class Review {
  cursor = 0;

  // `describe` gives what stands below a pair's addresses.
  constructor(panel, pairs, describe) {
    this.panel = panel;
    this.pairs = pairs;
    this.items = pairs.map((pair, number) => this.drawPair(pair, number, describe(pair)));
    panel.append(quiet(say("keys")), element("ol", {}, ...this.items));
    this.setCursor(0);
    reviews.push(this);
  }

  drawPair(pair, number, description) {
    const buttons = ["same", "different"].map((value) => button(say(value), () => rule(pair, value), { value }));
    buttons.push(button(say("remove"), () => rule(pair, null), { className: "remove" }));
    const item = element("li", { tabIndex: -1 }, line([...bothMarked(pair), ...description], buttons));
    for (const event of ["click", "focusin"]) item.addEventListener(event, () => this.setCursor(number));
    return item;
  }

  refresh() {
    this.items.forEach((item, number) => {
      const relation = relationOf(this.pairs[number]);
      for (const own of item.querySelectorAll("button[value]")) own.setAttribute("aria-pressed", own.value === relation);
      item.querySelector(".remove").disabled = !relation;
    });
  }

  setCursor(number) {
    if (!this.items[number]) return;
    this.items[this.cursor].classList.remove("current");
    this.cursor = number;
    this.items[number].classList.add("current");
  }

  // The focus goes along, so that Space cannot press the button of an earlier pair.
  goTo(number) {
    this.setCursor(number);
    this.items[this.cursor]?.focus({ preventScroll: true });
    this.items[this.cursor]?.scrollIntoView({ block: "nearest" });
  }

  // A key never rules on a pair that is off the screen, and changes a ruling only under the cursor.
  ruleAtCursor(relation) {
    const inView = [...this.items.keys()].filter((number) => isInView(this.items[number]));
    const number = inView.includes(this.cursor) ? this.cursor : inView.find((own) => !relationOf(this.pairs[own]));
    if (number === undefined) return this.goTo(inView[0] ?? this.cursor);
    this.setCursor(number);
    rule(this.pairs[number], relation);
    this.goTo(number + 1);
  }

  // After a reload, the reviewer goes on below the pair that was ruled last.
  resume() {
    const ruledAt = this.pairs.map((pair) => changes.get(keyOf(pair))?.at ?? 0);
    const last = Math.max(0, ...ruledAt);
    if (!last) return;
    history.scrollRestoration = "manual";
    this.goTo(Math.min(ruledAt.indexOf(last) + 1, this.items.length - 1));
  }
}

function undoAndShow() {
  const key = undoRuling();
  const number = openReview()?.pairs.findIndex((pair) => keyOf(pair) === key);
  if (number >= 0) openReview().goTo(number);
}

function describeDoubt(pair) {
  const isMerged = pair.entity_id_a === pair.entity_id_b;
  return [
    quiet(
      say("score", { score: pair.score.toFixed(2) }),
      say(isMerged ? "now_merged" : "now_apart", { id: pair.entity_id_a, other: pair.entity_id_b }),
      reasonFor(pair.kept_apart ?? pair.decided_by),
    ),
    quiet(evidenceIn(pair.evidence)),
  ];
}

function drawDoubtful() {
  const shown = facts.doubtful.length;
  const about = shown ? say("doubtful_about", { shown, count: facts.open_pairs }) : say("nothing");
  const overrides = run.overrides.read ? say("overrides_about", run.overrides) : "";
  $("#doubtful").append(paragraph(`${about} ${overrides}`));
  new Review($("#doubtful"), facts.doubtful, describeDoubt);
}
