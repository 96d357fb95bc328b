// Finds out what the server offers, and asks for its key whenever it wants one.

import { call, setKey } from "./api.js";
import { $ } from "./dom.js";
import { clearProblem, showProblem } from "./problems.js";
import { offer } from "./settings.js";

export const KEY_REFUSED = 403;

// Returns the error, if there is one. The form keeps its text and choices, whatever happens.
export async function connect() {
  try {
    offer(await (await call("playground/models")).json());
    $("unlock").hidden = $("offline").hidden = true;
  } catch (error) {
    const isRefused = error.status === KEY_REFUSED;
    $("offline").hidden = isRefused || !$("form").hidden; // the form has its own place for messages
    $("offline-reason").textContent = error.message;
    if (isRefused) {
      $("unlock").hidden = false;
      $("key").focus();
    }
    return error;
  }
}

async function unlock() {
  const key = $("key").value.trim();
  // No key has other characters, and a browser refuses to put most of them in a header.
  const [stray] = key.match(/[^ -~]/u) ?? [];
  if (stray) return showProblem($("key"), `An API key cannot have the character ${stray} in it. Check it, and try again.`);
  setKey(key);
  const error = await connect();
  if (error) return showProblem($("key"), error.status === KEY_REFUSED ? "That key is wrong." : error.message);
  clearProblem($("key"));
  $("run").focus();
}

$("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  unlock();
});
$("reconnect").addEventListener("click", connect);
