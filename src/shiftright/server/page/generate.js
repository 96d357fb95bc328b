// Continues a text.

import { complete } from "./completion.js";
import { $, element } from "./dom.js";
import { Result } from "./result.js";
import { chosenModel } from "./settings.js";

export const result = new Result();

export async function run(decoding, signal) {
  const fields = { ...decoding, prompt: $("text").value };
  const continued = chosenModel().encoder ? "" : fields.prompt;
  let hasBegun = false;
  const begin = () => {
    if (hasBegun) return;
    hasBegun = true;
    result.clear();
    result.output.append(element("span", { className: "prompt" }, continued));
    result.text = continued;
    result.scrollToEnd();
  };
  const facts = await complete("v1/completions", fields, signal, (piece) => {
    begin();
    result.append(piece);
  });
  begin(); // the answer may be empty
  result.explainable = fields;
  return facts;
}
