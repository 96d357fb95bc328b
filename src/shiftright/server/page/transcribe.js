// Transcribes a recording, and offers the transcript in each of its formats.

import { events, formData } from "./api.js";
import { $ } from "./dom.js";
import { Result } from "./result.js";

export const result = new Result();

export async function run(decoding, signal) {
  const [file] = $("recording").files;
  for await (const event of events("playground/transcribe", formData({ ...decoding, file }), signal)) {
    if (event.files) return show(event, file.name);
    result.showProgress(event.seconds ? event.done / event.seconds : null);
    result.status = `${Math.round(event.done)} s of the recording so far`;
  }
}

function show({ files, language, warnings }, name) {
  const stem = name.replace(/\.[^.]*$/, "");
  result.clear(name);
  result.show(files[".txt"].trimEnd());
  result.addWarnings(warnings);
  if (!result.text) return ["No speech was found"];
  for (const [suffix, content] of Object.entries(files)) result.addDownload(stem + suffix, content, suffix);
  return [language];
}

result.part("explain").hidden = true;
