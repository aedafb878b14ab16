// The sites of a nested result. Each opens to its buildings, and each building to its doors.
function searchFor(id) {
  $("#search").value = id;
  search();
  scrollTo(0, 0);
}

const headingOf = (place) => [marked(withName(place.name, place.address)), quiet(place.id, say("rows", { count: place.size }))];

// What is inside is drawn when it is first opened.
function opening(label, drawInside) {
  const node = element("details", {}, element("summary", {}, label));
  node.addEventListener("toggle", () => node.append(drawInside()), { once: true });
  return node;
}

function drawDoor(door) {
  return [line(headingOf(door), [button(say("spellings"), () => searchFor(door.id))])];
}

function drawBuilding(building) {
  const label = say("doors_inside", { count: building.doors.length });
  return [...headingOf(building), opening(label, () => pagedList(building.doors, drawDoor))];
}

function drawSite(site) {
  const label = say("buildings_inside", { count: site.buildings.length });
  const nodes = [...headingOf(site), opening(label, () => pagedList(site.buildings, drawBuilding))];
  const shownRows = site.buildings.flatMap((building) => building.doors).reduce((sum, door) => sum + door.size, 0);
  if (shownRows < site.size) nodes.push(quiet(say("site_cut", { shown: shownRows, count: site.size })));
  return nodes;
}

function sitesInPage(id) {
  const hasId = (place) => place.id.toLowerCase() === id;
  return facts.sites.filter((site) => hasId(site) || site.buildings.some(hasId));
}

const heldSites = new Set(facts.sites.map((site) => site.id));
const canShowSite = (id) => id && (facts.is_served || heldSites.has(id));

function drawSites() {
  if (!run.settings.nested) return $("#tabs [value=sites]").remove();
  $("#sites").append(paragraph(say("sites_about", { held: facts.sites.length })), pagedList(facts.sites, drawSite));
}
