// Translates a text or a file in one request, and lists its sentences as they arrive.

import { call, events, formData } from "./api.js";
import { $, counted, element } from "./dom.js";
import { guessFormat } from "./formats.js";
import { Result } from "./result.js";

export const result = new Result();
// Such a file's sentences have its formatting as tags. Its clean text comes last.
const [ARCHIVE, TAG] = [/\.(docx|epub)$/i, /<\/?[a-z][^<>]*>/gi];

export async function run(decoding, signal) {
  const fields = { ...decoding, source: $("source").value, target: $("target").value };
  const [file] = $("document").files;
  return file ? translateFile(file, fields, signal) : translateText($("text").value, fields, signal);
}

async function translateText(text, fields, signal) {
  const format = $("format").value || guessFormat(text);
  const { translatedText, facts } = await follow(events("playground/translate", { ...fields, format, q: text }, signal));
  result.show(translatedText);
  result.explainable = { ...fields, format, prompt: text };
  return facts;
}

async function translateFile(file, fields, signal) {
  const encoding = $("encoding").value.trim();
  const form = formData({ ...fields, file, encoding });
  const { translatedFileUrl, translatedText, isText, facts } = await follow(events("playground/translate_file", form, signal), file.name);
  if (!isText) result.show(translatedText);
  // The server's link expires, so the page keeps the content.
  const content = await (await call(translatedFileUrl, null, signal)).blob();
  const [, stem, suffix] = file.name.match(/(.*)(\..*)/s);
  result.addDownload(`${stem}_${fields.target}${suffix}`, content);
  if (isText) {
    result.show(await content.text());
    result.explainable = { ...fields, format: suffix, prompt: await readText(file, encoding) };
  }
  return facts;
}

// As on the server, a byte order mark overrides the encoding.
function readText(file, encoding) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsText(file, encoding);
  });
}

// Shows the sentences and the progress, and returns the last event, which has the translation.
async function follow(stream, fileName) {
  const clean = (text) => (ARCHIVE.test(fileName) ? text.replace(TAG, "") : text);
  let [last, line] = [null, null];
  for await (const event of stream) {
    if (!last) result.clear(fileName);
    last = event;
    if (event.sentence) {
      const gap = event.sentence.line === line ? " " : "\n";
      result.append((result.text && gap) + clean(event.sentence.translation));
      addSentence(event.sentence, clean);
      line = event.sentence.line;
    }
    result.showProgress(event.share);
    result.status = `${counted(event.done, "sentence")} so far`;
  }
  result.addWarnings(last.warnings);
  const facts = [counted(last.done, "sentence"), last.warned && `${last.warned} with warnings`];
  const listed = result.part("sentences").children.length;
  return { ...last, facts: [...facts, listed < last.done && `${listed} listed below`] };
}

function addSentence({ source, translation, warnings, alternatives }, clean) {
  const text = (tag, className, content) => element(tag, { className, dir: "auto" }, clean(content));
  const item = element("li", {}, text("p", "source", source), text("p", "translation", translation));
  item.append(...warnings.map((warning) => text("p", "warning notice", `This sentence ${warning}.`)));
  if (alternatives.length) {
    const list = element("ul", {}, ...alternatives.map((other) => text("li", "alternative", other)));
    item.append(element("details", {}, element("summary", {}, counted(alternatives.length, "alternative")), list));
  }
  result.part("sentences").append(item);
  result.part("review").hidden = false;
}
