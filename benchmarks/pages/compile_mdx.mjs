// Compile a JSON list of MDX texts from standard input. Print each one's tree, or its error.

import { json } from "node:stream/consumers";
import { compile } from "@mdx-js/mdx";
import directive from "remark-directive";
import frontmatter from "remark-frontmatter";
import gfm from "remark-gfm";
import math from "remark-math";

// Docusaurus accepts `:::tip Title` and `## Heading {#id}` by rewriting them first.
function prepare(text) {
  return text
    .replace(/^([ \t>]*:{3,}[a-z]+) +(\S.*)$/gm, "$1[$2]")
    .replace(/^([ \t>]*#{1,6} .*)(?<!\\)(\{#[^\s}]+\}[ \t]*)$/gm, "$1\\$2");
}

// Directives become elements, except a bare `:word`, which is text.
function showDirectives(node) {
  if (node.type === "textDirective" && !node.children.length) {
    Object.assign(node, { type: "text", value: `:${node.name}` });
  } else if (node.type.endsWith("Directive")) {
    const hName = node.type === "textDirective" ? "span" : "div";
    node.data = { hName, hProperties: { ...node.attributes, directive: node.name } };
  } else if (node.data?.directiveLabel) {
    node.data.hName = "header";
  }
  node.children?.forEach(showDirectives);
}

function attributesOf(node) {
  const found = {};
  for (const [name, value] of Object.entries(node.properties ?? {})) {
    if (value != null) found[name === "className" ? "class" : name] = [value].flat().join(" ");
  }
  for (const { name, value } of node.attributes ?? []) {
    if (!name) found[`{${value}}`] = "";
    else found[name] = value?.type ? `{${value.value}}` : (value ?? "");
  }
  if (node.data?.meta) found.meta = node.data.meta;
  return found;
}

function simplify(node) {
  if (node.type === "text") return node.value;
  const flow = /Flow|Esm/.test(node.type);
  if ("value" in node) {
    const tag = node.type === "mdxjsEsm" ? "#esm" : "#expression";
    return { tag, attributes: {}, children: [node.value], flow };
  }
  const tag = node.tagName ?? node.name ?? "#root";
  return { tag, attributes: attributesOf(node), children: node.children.map(simplify), flow };
}

const outcomes = [];
for (const text of await json(process.stdin)) {
  let tree;
  try {
    await compile(prepare(text), {
      remarkPlugins: [frontmatter, gfm, directive, math, () => showDirectives],
      rehypePlugins: [() => (root) => void (tree = simplify(root))],
    });
    outcomes.push({ tree });
  } catch (error) {
    outcomes.push({ error: `line ${error.line ?? "?"}: ${error.message}` });
  }
}
console.log(JSON.stringify(outcomes));
