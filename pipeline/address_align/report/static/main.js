// Drawing the page, and its tabs and keys.
let openTab = facts.doubtful.length ? "doubtful" : facts.largest.length ? "largest" : "overview";

function showPanel(id) {
  for (const panel of document.querySelectorAll("main > section")) panel.hidden = panel.id !== id;
  for (const tab of $("#tabs").children) tab.setAttribute("aria-selected", tab.value === id);
  refreshEstimates();
}

function chooseTab(id) {
  openTab = id;
  $("#search").value = "";
  search();
}

function refreshBar() {
  const unsaved = unsavedChanges().length;
  $("#save").textContent = say(unsaved ? "save_unsaved" : "save", { count: unsaved });
  $("#save").disabled = !changes.size && !applied.size;
  $("#save").classList.toggle("unsaved", unsaved > 0);
  const warnings = contradictions().map(sidesOf).map(([a, b]) => say("contradiction", { a, b }));
  if (facts.applied.length < facts.applied_count) warnings.push(say("applied_cut", { count: facts.applied.length }));
  if (!storageWorks && unsaved) warnings.push(say("no_storage"));
  $("#conflict").textContent = warnings.join(" ");
  $("#conflict").hidden = !warnings.length;
}

function refresh() {
  refreshBar();
  for (const review of reviews) review.refresh();
  refreshEstimates();
  refreshEntities();
  drawRulings();
}

// Under a Chinese input method, `key` is "Process" or a Chinese character, and only `code` names the key.
function letterOf(event) {
  if (/^[a-z/]$/i.test(event.key)) return event.key.toLowerCase();
  return event.code === "Slash" ? "/" : event.code.replace(/^Key/, "").toLowerCase();
}

const KEYS_EVERYWHERE = { u: undoAndShow, w: saveRulings, "/": () => $("#search").focus() };
const KEYS_IN_REVIEW = {
  s: (review) => review.ruleAtCursor("same"),
  d: (review) => review.ruleAtCursor("different"),
  j: (review) => review.goTo(review.cursor + 1),
  k: (review) => review.goTo(review.cursor - 1),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === $("#search")) {
    if (!event.isComposing && ["Escape", "Enter"].includes(event.key)) event.target.blur();
    return;
  }
  const keys = openReview() ? { ...KEYS_EVERYWHERE, ...KEYS_IN_REVIEW } : KEYS_EVERYWHERE;
  const action = keys[letterOf(event)];
  if (!action) return;
  event.preventDefault();
  action(openReview());
}

function switchLanguage() {
  location.hash = language === "zh" ? "en" : "zh";
  location.reload();
}

document.documentElement.lang = language;
$("#language").append(say("other_language"));
$("#search").placeholder = say("search");
$("#search").setAttribute("aria-label", say("search"));
for (const { id } of document.querySelectorAll("[role=tabpanel]")) {
  $("#tabs").append(button(say(`tab_${id}`), () => chooseTab(id), { role: "tab", value: id }));
}
loadRulings();
drawHeader();
const TABS = [drawDoubtful, drawSamples, drawEntityLists, drawSites, drawChanges, drawUnmatched, drawSynonyms, drawOverview];
for (const drawTab of TABS) drawTab();
showPanel(openTab);
refresh();
for (const review of reviews) review.resume();

$("#language").onclick = switchLanguage;
$("#save").onclick = saveRulings;
$("#search").oninput = searchAfterAPause;
document.addEventListener("keydown", onKey);
document.addEventListener("rulings", refresh);
addEventListener("storage", () => {
  loadRulings(); // Another tab has ruled.
  refresh();
});
addEventListener("beforeunload", (event) => {
  if (!storageWorks && unsavedChanges().length) event.preventDefault();
});
