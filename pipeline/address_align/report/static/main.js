// Drawing the page, and its tabs and keys.
const SEARCH_AFTER_MS = 200;
let openTab = facts.doubtful.length ? "doubtful" : "largest";
let searchTimer = null;

function showPanel(id) {
  for (const panel of document.querySelectorAll("main > section")) panel.hidden = panel.id !== id;
  for (const tab of $("#tabs").children) tab.setAttribute("aria-selected", tab.value === id);
}

function chooseTab(id) {
  openTab = id;
  $("#search").value = "";
  search();
}

function refreshBar() {
  const unsaved = unsavedRulings().length;
  $("#save").textContent = say(unsaved ? "save_unsaved" : "save", { count: unsaved });
  $("#save").disabled = !rulings.size;
  $("#save").classList.toggle("unsaved", unsaved > 0);
  const warnings = contradictions().map(sidesOf).map(([a, b]) => say("contradiction", { a, b }));
  if (!storageWorks && unsaved) warnings.push(say("no_storage"));
  $("#conflict").textContent = warnings.join(" ");
  $("#conflict").hidden = !warnings.length;
}

function refresh() {
  refreshBar();
  refreshDoubtful();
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
  s: () => ruleAtCursor("same"),
  d: () => ruleAtCursor("different"),
  j: () => goTo(cursor + 1),
  k: () => goTo(cursor - 1),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === $("#search")) {
    if (!event.isComposing && ["Escape", "Enter"].includes(event.key)) event.target.blur();
    return;
  }
  const keys = $("#doubtful").hidden ? KEYS_EVERYWHERE : { ...KEYS_EVERYWHERE, ...KEYS_IN_REVIEW };
  const action = keys[letterOf(event)];
  if (!action) return;
  event.preventDefault();
  action();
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
for (const drawTab of [drawDoubtful, drawEntityLists, drawSites, drawChanges, drawUnmatched, drawSynonyms, drawOverview]) {
  drawTab();
}
showPanel(openTab);
refresh();
resumeReview();

$("#language").onclick = switchLanguage;
$("#save").onclick = saveRulings;
$("#search").oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(search, SEARCH_AFTER_MS);
};
document.addEventListener("keydown", onKey);
document.addEventListener("rulings", refresh);
addEventListener("storage", () => {
  loadRulings(); // Another tab has ruled.
  refresh();
});
addEventListener("beforeunload", (event) => {
  if (!storageWorks && unsavedRulings().length) event.preventDefault();
});
