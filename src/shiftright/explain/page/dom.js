"use strict";
// Building blocks. Text enters the page only as text nodes, so none is ever read as markup.

const byId = (id) => document.getElementById(id);
const range = (start, end) => Array.from({ length: Math.max(end - start, 0) }, (_, i) => start + i);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const whole = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const signed = (value, digits = 2) => value.toFixed(digits).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
const chance = (p) => (p > 0 && p < 0.0005 ? "<0.001" : p.toFixed(3));
const classes = (flags) => Object.keys(flags).filter((name) => flags[name]).join(" ");

function fill(node, { style = {}, onclick = null, ...attributes }, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const [name, value] of Object.entries(style)) node.style.setProperty(name, value);
  node.onclick = onclick;
  return show(node, children);
}

/** Replaces a node's children. Lists are flattened, and null and false are left out. */
function show(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child !== null && child !== false));
  return node;
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** "猫 1/3" says more than a byte does, so it is preferred where the character is known. */
const tokenName = (token) => token.part || token.text;
const tokenText = (token) => el("bdi", { class: "token", title: `${token.text} (id ${token.id})` }, tokenName(token));

const headRow = (...titles) => el("thead", {}, el("tr", {}, titles.map((t) => el("th", { scope: "col" }, t))));

/** A table cell with a bar behind its text. `share` is from 0 to 1. */
const barCell = (share, text, attributes = {}) =>
  el("td", attributes, el("span", { class: "bar", style: { "--share": clamp(share, 0, 1) } }, text));

/** Radio buttons, so that arrow keys move between them. Returns each one's face. */
function radioGroup(box, name, labels, checked, choose) {
  const faces = labels.map((label) => el("span", {}, String(label)));
  show(box, el("small", {}, name), labels.map((label, i) => {
    const input = el("input", { type: "radio", name, value: label, autocomplete: "off" });
    input.checked = i === checked;
    input.onchange = () => choose(i);
    return el("label", {}, input, faces[i]);
  }));
  return faces;
}

/** Scrolls a box just enough to show one of its elements, and leaves the page where it is. */
function reveal(box, node, margin = 0) {
  const outer = box.getBoundingClientRect();
  const inner = node.getBoundingClientRect();
  box.scrollLeft += Math.max(inner.right + margin - outer.right, 0) + Math.min(inner.left - margin - outer.left, 0);
}
