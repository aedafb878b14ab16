// Finding an entity by its id, by some words, or by an address as the input has it.
const MOST_FOUND = 200;
let plainSpellings = null; // for each entity; made at the first search
let searches = 0;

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

function findInPage(text) {
  const pasted = plain(text);
  const words = text.split(/\s+/).map(plain);
  if (!pasted) return [];
  plainSpellings ??= facts.entities.map((entity) => entity.members.map((member) => plain(spellingOf(member))));
  const survivor = facts.changes.find((change) => change.change === "merged" && plain(change.entity_id) === pasted);
  const id = survivor ? plain(survivor.other_entity_id) : pasted;
  const scored = facts.entities.map((entity, number) => {
    const fits = plainSpellings[number].map((spelling) => fit(spelling, pasted, words));
    const hasId = id.length > 4 && entity.id.toLowerCase().startsWith(id);
    return { entity, score: hasId ? Infinity : Math.max(...fits) };
  });
  const found = scored.filter(({ score }) => score > 0).sort((one, other) => other.score - one.score);
  return found.slice(0, MOST_FOUND).map(({ entity }) => entity);
}

async function findOnServer(text) {
  const answer = await fetch("search", { method: "POST", body: JSON.stringify({ text }) });
  if (!answer.ok) throw new Error(answer.statusText);
  return answer.json();
}

function drawFound(text, entities, note, sites = sitesInPage(plain(text))) {
  const id = plain(text);
  const changes = facts.changes.filter((change) => plain(change.entity_id) === id);
  const distinct = [...new Map(entities.map((entity) => [entity.id, entity])).values()];
  $("#found").replaceChildren(
    paragraph(`${say("found", { count: distinct.length + sites.length })} ${note}`),
    pagedList(changes, drawChange),
    pagedList(sites, drawSite),
    pagedList(distinct, drawEntity),
  );
}

async function search() {
  const text = $("#search").value.trim();
  const number = ++searches;
  showPanel(text ? "found" : openTab);
  if (!text) return;
  const inPage = findInPage(text);
  drawFound(text, inPage, facts.is_served ? say("searching") : whatThePageHolds());
  if (!facts.is_served) return;
  try {
    const onServer = await findOnServer(text);
    const entities = [...onServer.sure, ...inPage, ...onServer.near];
    if (number === searches) drawFound(text, entities, say("searched_all"), onServer.sites);
  } catch {
    if (number === searches) drawFound(text, inPage, say("server_failed"));
  }
}
