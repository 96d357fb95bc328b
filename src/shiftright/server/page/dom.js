// Text from users and models only ever goes into the page as text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const formatted = (number) => Number(number).toLocaleString("en");

export const counted = (count, noun) => `${formatted(count)} ${noun}${count === 1 ? "" : "s"}`;
