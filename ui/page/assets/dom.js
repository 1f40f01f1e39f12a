// Everything on the page is made here. Text only ever becomes text nodes and
// attribute values, and the content security policy forbids parsing it as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter(Boolean);

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const byId = (id) => document.getElementById(id);

const shown = new WeakMap();

// show makes an element's children anew, unless what they show is the same. That
// spares a selection of text, and the keyboard's focus returns to its like.
export function show(element, data, make) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.address;
  element.replaceChildren(...present([make()]));
  if (focused) element.querySelector(`[data-address="${CSS.escape(focused)}"]`)?.focus();
}

// The states, worst first. Each has a colour and an icon.
export const states = ["failed", "flapping", "changing", "blocked", "waiting", "held", "drifted", "converged", "idle"];
export const look = (state) => (states.includes(state) ? state : "idle");
export const ranked = (counts) => Object.keys(counts).sort((a, b) => states.indexOf(look(a)) - states.indexOf(look(b)));

export const number = (n) => n.toLocaleString("en-US");
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const icon = (state) => svg("svg", { class: `icon ${look(state)}`, role: "img", "aria-label": state }, svg("use", { href: `#${look(state)}` }));
export const badge = (state, text = state) => html("span", { class: `badge ${look(state)}` }, icon(state), text);

export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "medium", hourCycle: "h23" });
}

export function bar(counts) {
  const idleLast = (a, b) => (look(a) === "idle") - (look(b) === "idle");
  return html("div", { class: "bar" }, ranked(counts).reverse().sort(idleLast).map((state) => {
    const share = html("span", { class: look(state), title: `${number(counts[state])} ${state}` });
    share.style.flexGrow = counts[state];
    return share;
  }));
}
