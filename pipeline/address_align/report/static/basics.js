"use strict";
// What every part of the page uses. Addresses reach the page only as text nodes.
const facts = JSON.parse(document.getElementById("facts").textContent);
const run = facts.run;
const $ = (selector) => document.querySelector(selector);
const ITEMS_AT_ONCE = 50;

const language = location.hash.match(/^#(en|zh)$/)?.[1] ?? (navigator.language.startsWith("zh") ? "zh" : "en");

// The words under this key in words.toml, with their {blanks} filled in.
function say(key, values = {}) {
  return facts.words[language][key].replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString("en"));
}

// Why a pair was decided so, or kept apart.
function reasonFor(name) {
  if (name === "override") return say("by_override");
  return language === "zh" ? facts.words.reasons[name] ?? name : facts.reasons[name] ?? name;
}

// The result has its evidence in English, made of a few fixed phrases.
function evidenceIn(evidence) {
  if (language === "en" || !evidence) return evidence ?? "";
  let text = evidence;
  for (const [english, chinese] of facts.words.evidence) text = text.replace(new RegExp(english, "g"), chinese);
  return text;
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const quiet = (...parts) => element("div", { className: "quiet" }, parts.filter(Boolean).join(" · "));
const paragraph = (text) => element("p", {}, text);
const button = (text, onclick, properties = {}) => element("button", { onclick, ...properties }, text);
const withName = (name, address) => [name, address].filter(Boolean).join(" · ");

// Some text, and beside it some buttons.
function line(texts, buttons) {
  const actions = element("div", { className: "actions" }, ...buttons);
  return element("div", { className: "line" }, element("div", {}, ...texts), actions);
}

// A long list is drawn in parts, so that the page opens at once.
function pagedList(items, draw) {
  const list = element("ol", {});
  const more = button("", drawMore);
  function drawMore() {
    const next = items.slice(list.children.length, list.children.length + ITEMS_AT_ONCE);
    list.append(...next.map((item) => element("li", {}, ...draw(item))));
    more.textContent = say("show_more", { count: items.length - list.children.length });
    more.hidden = list.children.length === items.length;
  }
  drawMore();
  return element("div", {}, list, more);
}

// `text`, with the characters outside its longest common subsequence with `other` marked.
function marked(text, other = text) {
  const a = [...(text ?? "")];
  const b = [...(other ?? "")];
  // common[i][j] is the length of that subsequence for a from i on, and b from j on.
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const node = element("div", { lang: "zh" });
  for (let i = 0, j = 0; i < a.length; ) {
    if (a[i] === b[j]) {
      node.append(a[i++]);
      j++;
    } else if (j < b.length && common[i][j + 1] > common[i + 1][j]) {
      j++;
    } else if (node.lastChild?.tagName === "MARK") {
      node.lastChild.append(a[i++]);
    } else {
      node.append(element("mark", {}, a[i++]));
    }
  }
  node.normalize();
  return node;
}

// A pair has `a` and `b`, and perhaps `name_a` and `name_b`.
const sidesOf = (pair) => [withName(pair.name_a, pair.a), withName(pair.name_b, pair.b)];

function bothMarked(pair) {
  const [a, b] = sidesOf(pair);
  return [marked(a, b), marked(b, a)];
}
