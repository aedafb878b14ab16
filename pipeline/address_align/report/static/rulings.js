// The reviewer's rulings. They start as the overrides of this run. The browser keeps each change under its two
// addresses, so it outlasts a reload and a new run of this table, and two tabs never write over each other.
const LEVEL = run.settings.level;
const STORAGE_PREFIX = `address-align ${run.lineage ?? run.input_fingerprint} ${LEVEL} `;
const PREFIX_OF_ALL_TABLES = `address-align ruling ${LEVEL} `; // as earlier releases kept them
const otherLevelOf = (pair) => (pair.level && pair.level !== LEVEL ? [pair.level] : []);
const keyOf = (pair) => STORAGE_PREFIX + JSON.stringify([...sidesOf(pair).sort(), ...otherLevelOf(pair)]);
const applied = new Map(facts.applied.map((pair) => [keyOf(pair), pair]));

// Each has its pair, its `relation` or null if it was removed, the relation `before`, and the time `at` which it was
// made. `inFile` is its relation in the last file that was saved.
const changes = new Map();
const madeInThisTab = []; // for each step, the changes that take it back
let storageWorks = true;

function storeChange(key, change) {
  if (change) changes.set(key, change);
  else changes.delete(key);
  try {
    if (change) localStorage.setItem(key, JSON.stringify(change));
    else localStorage.removeItem(key);
  } catch {
    storageWorks = false;
  }
}

const keysUnder = (prefix) => Object.keys(localStorage).filter((key) => key.startsWith(prefix));

// Such a ruling does not say which table it is for. It is this one's if the page has both its addresses.
function adoptEarlierRulings() {
  const keys = keysUnder(PREFIX_OF_ALL_TABLES);
  if (!keys.length) return;
  const members = facts.entities.flatMap((entity) => entity.members.map(spellingOf));
  const shown = new Set([...members, ...facts.doubtful.flatMap(sidesOf)]);
  for (const key of keys) {
    const { saved, before, ...ruling } = JSON.parse(localStorage.getItem(key));
    if (!sidesOf(ruling).every((side) => shown.has(side))) continue;
    storeChange(keyOf(ruling), { ...ruling, before: null, inFile: saved ? ruling.relation : null });
    localStorage.removeItem(key);
  }
}

function loadRulings() {
  try {
    adoptEarlierRulings();
    const keys = keysUnder(STORAGE_PREFIX);
    changes.clear();
    for (const key of keys) changes.set(key, JSON.parse(localStorage.getItem(key)));
  } catch {
    storageWorks = false;
  }
}

const announceRulings = () => document.dispatchEvent(new Event("rulings"));
const relationOf = (pair) => (changes.get(keyOf(pair)) ?? applied.get(keyOf(pair)))?.relation ?? null;
const isApplied = (ruling) => applied.get(keyOf(ruling))?.relation === ruling.relation;
const isUnsaved = (ruling) => changes.has(keyOf(ruling)) && ruling.relation !== ruling.inFile;
const unsavedChanges = () => [...changes.values()].filter(isUnsaved);

// The earliest first, and with those that were removed.
const allRulings = () => [...new Map([...applied, ...changes]).values()].sort((one, other) => (one.at ?? 0) - (other.at ?? 0));
const currentRulings = () => allRulings().filter((ruling) => ruling.relation);

function setRelation(pair, relation, at) {
  const key = keyOf(pair);
  const { a, b, name_a, name_b, level, sample } = pair;
  const before = relationOf(pair);
  const inFile = changes.has(key) ? changes.get(key).inFile : before;
  const isAsIfUntouched = !relation && !inFile && !applied.has(key);
  storeChange(key, isAsIfUntouched ? null : { a, b, name_a, name_b, level, sample, relation, before, inFile, at });
}

// One step, which one undo takes back. A `relation` of null removes them. A double click does nothing more.
function ruleAll(pairs, relation) {
  const differing = pairs.filter((pair) => relationOf(pair) !== relation || pair.sample !== changes.get(keyOf(pair))?.sample);
  if (!differing.length) return;
  madeInThisTab.push(differing.map((pair) => ({ ...pair, at: 0, ...changes.get(keyOf(pair)), relation: relationOf(pair) })));
  const at = Math.max(Date.now(), (allRulings().at(-1)?.at ?? 0) + 1);
  for (const pair of differing) setRelation(pair, relation, at);
  announceRulings();
}

const rule = (pair, relation) => ruleAll([pair], relation);

// After a reload, the last step is that of the latest unsaved changes.
function lastUnsavedStep() {
  const unsaved = unsavedChanges();
  const latest = unsaved.reduce((at, change) => Math.max(at, change.at), 1);
  return unsaved.filter((change) => change.at === latest).map((change) => ({ ...change, relation: change.before, at: 0 }));
}

// Returns the key of a pair that it changed.
function undoRuling() {
  const step = madeInThisTab.pop() ?? lastUnsavedStep();
  for (const earlier of step) setRelation(earlier, earlier.relation, earlier.at);
  announceRulings();
  return step.length ? keyOf(step[0]) : null;
}

// The rulings that part two addresses which other rulings join. A run would refuse them.
function contradictions() {
  const all = currentRulings().filter((ruling) => !otherLevelOf(ruling).length);
  const parents = new Map();
  function rootOf(address) {
    let root = address;
    while (parents.has(root)) root = parents.get(root);
    return root;
  }
  for (const ruling of all.filter((each) => each.relation === "same")) {
    const [a, b] = sidesOf(ruling).map(rootOf);
    if (a !== b) parents.set(a, b);
  }
  return all.filter((ruling) => ruling.relation !== "same" && new Set(sidesOf(ruling).map(rootOf)).size === 1);
}

// JSON Lines, since a spreadsheet would run a CSV cell that starts with =.
function saveRulings() {
  const sampled = new Map(SAMPLES.flatMap(countedPairs).map((pair) => [keyOf(pair), pair]));
  const lines = currentRulings().map((ruling) => {
    const { a, b, relation, name_a, name_b } = ruling;
    const names = name_a || name_b ? { name_a, name_b } : {};
    const { sample, sample_of } = sampled.get(keyOf(ruling)) ?? {};
    return `${JSON.stringify({ a, b, relation, ...names, level: otherLevelOf(ruling)[0], sample, sample_of })}\n`;
  });
  const download = `rulings-${new Date().toISOString().replace(/[:.]/g, "-")}.jsonl`;
  if (lines.length) element("a", { href: URL.createObjectURL(new Blob(lines)), download }).click();
  else if (unsavedChanges().length) alert(say("none_left"));
  for (const [key, change] of changes) storeChange(key, { ...change, inFile: change.relation });
  announceRulings();
}

function forgetSavedRulings() {
  for (const [key, change] of [...changes]) {
    if (!isUnsaved(change)) storeChange(key, null);
  }
  madeInThisTab.length = 0;
  announceRulings();
}
