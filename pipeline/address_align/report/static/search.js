// Finding an entity by its id, by some words, or by an address as the input has it.
let plainSpellings = null; // for each entity; made at the first search
const SEARCH_AFTER_MS = 200;
let searches = 0;
let searchTimer = null;

// Without what cleaning changes: width, capitals, traditional characters, spaces and punctuation.
function plain(text) {
  const characters = [...text.normalize("NFKC").toLowerCase()];
  const simplified = characters.map((character) => facts.simplified[character] ?? character);
  return simplified.join("").replace(/[^\p{L}\p{N}]/gu, "");
}

function isInOrderIn(part, whole) {
  let position = 0;
  for (const character of part) {
    position = whole.indexOf(character, position) + 1;
    if (!position) return false;
  }
  return true;
}

// From 0 to 1. Cleaning takes recipients and notes out, so a pasted address may hold more than its spelling.
function fit(spelling, pasted, words) {
  if (!spelling) return 0;
  if (words.every((word) => spelling.includes(word))) return pasted.length / spelling.length;
  const share = spelling.length / pasted.length;
  if (pasted.includes(spelling)) return share;
  return isInOrderIn(spelling, pasted) ? 0.9 * share : 0;
}

const formerId = (id) => facts.former_ids.find((former) => plain(former.entity_id) === id);

function findInPage(text) {
  const pasted = plain(text);
  const words = text.split(/\s+/).map(plain);
  if (!pasted) return [];
  plainSpellings ??= facts.entities.map((entity) => entity.members.map((member) => plain(spellingOf(member))));
  const id = plain(formerId(pasted)?.other_entity_id ?? pasted);
  const scored = facts.entities.map((entity, number) => {
    const fits = plainSpellings[number].map((spelling) => fit(spelling, pasted, words));
    const hasId = id.length > 4 && entity.id.toLowerCase().startsWith(id);
    return { entity, score: hasId ? Infinity : Math.max(...fits) };
  });
  const found = scored.filter(({ score }) => score > 0).sort((one, other) => other.score - one.score);
  return found.map(({ entity }) => entity);
}

async function findOnServer(text) {
  const answer = await fetch("search", { method: "POST", body: JSON.stringify({ text }) });
  if (!answer.ok) throw new Error(answer.statusText);
  return answer.json();
}

function drawFound(text, { entities, more = 0, sites = sitesInPage(plain(text)), former = formerId(plain(text)) }, note) {
  const tonight = facts.changes.filter((change) => plain(change.entity_id) === plain(text));
  const distinct = [...new Map(entities.map((entity) => [entity.id, entity])).values()];
  const count = distinct.length + sites.length;
  $("#found").replaceChildren(
    paragraph(`${say(more ? "found_cut" : "found", { count })} ${note}`),
    pagedList(former && !tonight.length ? [former] : tonight, drawChange),
    pagedList(sites, drawSite),
    pagedList(distinct, drawEntity),
  );
}

function searchAfterAPause() {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(search, SEARCH_AFTER_MS);
}

async function search() {
  clearTimeout(searchTimer); // A second search for the same text would close what the reader has opened.
  const text = $("#search").value.trim();
  const number = ++searches;
  showPanel(text ? "found" : openTab);
  if (!text) return;
  const inPage = findInPage(text);
  drawFound(text, { entities: inPage }, facts.is_served ? say("searching") : whatThePageHolds());
  if (!facts.is_served) return;
  try {
    const onServer = await findOnServer(text);
    const entities = [...onServer.sure, ...inPage, ...onServer.by_words, ...onServer.near];
    if (number === searches) drawFound(text, { ...onServer, entities }, say("searched_all"));
  } catch {
    if (number === searches) drawFound(text, { entities: inPage }, say("server_failed"));
  }
}
