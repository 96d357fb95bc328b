// The formats that pasted text can have, and a guess at which one it is.

export const FORMAT_NAMES = {
  text: "Plain text",
  markdown: "Markdown",
  html: "HTML",
  srt: "SRT subtitles",
  vtt: "WebVTT subtitles",
  po: "gettext",
  json: "JSON",
  arb: "Flutter ARB",
  yaml: "YAML",
  xliff: "XLIFF",
  android: "Android strings",
};

// A short line of prose with another below it, as in a greeting or an address. Markdown would join the two.
const DELIBERATE_BREAK = /^ *\p{L}.{0,50}\n *\p{L}/mu;
// One heading, bold word or indented block also occurs in emails, so it counts only if no lines would be joined.
const weak = (sign) => ({ test: (text) => sign.test(text) && !DELIBERATE_BREAK.test(text.replace(/^( {4}|\t).*/gm, "")) });

// The first that matches decides. Markdown may hold HTML, and its fences may hold anything.
const SIGNS = [
  ["vtt", /^WEBVTT/],
  ["srt", /^\d+\n[\d:,]+ --> /],
  ["html", /^<(!doctype html|html)\b/i],
  ["xliff", /^(<\?xml[^>]*>\s*)?<xliff\b/],
  ["android", /^(<\?xml[^>]*>\s*)?<resources\b/],
  ["markdown", /^[ >]*(```|~~~)/m],
  ["po", /^msgid ".*\n(".*\n)*msgstr /m],
  ["arb", /^\{\s*"@@locale"/],
  ["json", /^\{\s*"[^"\n]*"\s*:[^]*\}$/],
  ["markdown", /^#{1,6} \S|\n\n#{2,6} \S/],
  ["markdown", weak(/\n\n# \S/)],
  ["html", /^<[a-z][^]*>$/i],
  ["markdown", /\]\([^\s()]+\)/],
  ["markdown", weak(/`[^`\n]+`|\*\*[^\s*][^*\n]*\*\*/)],
  ["markdown", /^(?!<)(?=[^]*\n\n)[^]*<\/(a|code|kbd|script|span)>/i], // HTML would join its paragraphs
  ["html", /<\/(a|code|div|kbd|li|p|pre|script|span|style|td)>/i],
  // Lists, quotations and rules are no signs: emails have them too, and Markdown would join their lines.
  ["markdown", /^---\n\w+:[^]*\n---\n/], // front matter
  ["markdown", /^\|? *:?-{3,}:? *\| *:?-{3,}/m], // a table
  ["markdown", weak(/:\n\n( {4}|\t)[^\s*+-]/)], // a block of code
];

export function guessFormat(text) {
  const indent = text.match(/^[ \t]*(?=\S)/m)?.[0] ?? ""; // that of the whole text marks no code
  const trimmed = text.trim().replaceAll(`\n${indent}`, "\n");
  return SIGNS.find(([, sign]) => sign.test(trimmed))?.[0] ?? "text";
}
