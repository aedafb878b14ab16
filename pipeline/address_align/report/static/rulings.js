// The reviewer's rulings. The browser keeps each under its two addresses, so they outlast a reload and a new run,
// and two tabs never write over each other.
const STORAGE_PREFIX = `address-align ruling ${run.settings.level} `;
const keyOf = (pair) => STORAGE_PREFIX + JSON.stringify(sidesOf(pair).sort());
const applied = new Map(facts.applied.map((pair) => [keyOf(pair), pair])); // the overrides of this run
const rulings = new Map();
const madeInThisTab = []; // keys, the latest last
let storageWorks = true;

function loadRulings() {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(STORAGE_PREFIX));
    rulings.clear();
    for (const key of keys) rulings.set(key, JSON.parse(localStorage.getItem(key)));
  } catch {
    storageWorks = false;
  }
}

// A `ruling` of null removes it.
function storeRuling(key, ruling) {
  if (ruling) rulings.set(key, ruling);
  else rulings.delete(key);
  try {
    if (ruling) localStorage.setItem(key, JSON.stringify(ruling));
    else localStorage.removeItem(key);
  } catch {
    storageWorks = false;
  }
}

const announceRulings = () => document.dispatchEvent(new Event("rulings"));
const relationOf = (pair) => rulings.get(keyOf(pair))?.relation;
const isApplied = (ruling) => applied.get(keyOf(ruling))?.relation === ruling.relation;
const rulingsInOrder = () => [...rulings.values()].sort((one, other) => one.at - other.at);
const unsavedRulings = () => rulingsInOrder().filter((ruling) => !ruling.saved && !isApplied(ruling));

// Ruling the same way again does nothing, so a double click is safe.
function rule(pair, relation) {
  if (relationOf(pair) === relation) return;
  const key = keyOf(pair);
  const { a, b, name_a, name_b } = pair;
  const at = Math.max(Date.now(), (rulingsInOrder().at(-1)?.at ?? 0) + 1);
  storeRuling(key, { a, b, name_a, name_b, relation, at, saved: false, before: rulings.get(key) ?? null });
  madeInThisTab.push(key);
  announceRulings();
}

function removeRuling(pair) {
  storeRuling(keyOf(pair), null);
  announceRulings();
}

// Takes back this tab's last ruling, or after a reload the last unsaved one. Returns its key.
function undoRuling() {
  while (madeInThisTab.length && !rulings.has(madeInThisTab.at(-1))) madeInThisTab.pop();
  const lastUnsaved = unsavedRulings().at(-1);
  const key = madeInThisTab.pop() ?? (lastUnsaved && keyOf(lastUnsaved));
  if (!key) return null;
  storeRuling(key, rulings.get(key).before);
  announceRulings();
  return key;
}

// The rulings that part two addresses which other rulings join. A run would refuse them.
function contradictions() {
  const all = [...new Map([...applied, ...rulings]).values()];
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
  const all = rulingsInOrder();
  if (!all.length) return;
  const lines = all.map(({ a, b, relation, name_a, name_b }) => {
    const names = name_a || name_b ? { name_a, name_b } : {};
    return `${JSON.stringify({ a, b, relation, ...names })}\n`;
  });
  const download = `rulings-${new Date().toISOString().replace(/[:.]/g, "-")}.jsonl`;
  element("a", { href: URL.createObjectURL(new Blob(lines)), download }).click();
  for (const ruling of all) storeRuling(keyOf(ruling), { ...ruling, saved: true });
  announceRulings();
}

function forgetSavedRulings() {
  for (const ruling of rulingsInOrder()) {
    if (ruling.saved || isApplied(ruling)) storeRuling(keyOf(ruling), null);
  }
  announceRulings();
}
