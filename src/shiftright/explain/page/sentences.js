// A translation's sentences, each with its attempts, and the choice of the one that the stages show.

function verdictWords(attempt, place, { attempts }) {
  if (attempt.fault) return `Rejected, because it ${attempt.fault}.`;
  if (!attempt.is_kept) return "Passed the checks, but was not used.";
  if (attempts.filter(({ is_kept }) => is_kept).length > 1) return "Kept, as one piece of the sentence.";
  return place > 0 ? `Kept, as attempt ${place + 1}.` : "Kept.";
}

function attemptItem(attempt, place, sentence, choose) {
  const line = (name, text) => [el("dt", {}, name), el("dd", { dir: "auto" }, text)];
  const open = () => {
    choose(attempt.trace.index);
    goToSection(byId("tokens"));
  };
  return el("li", { class: classes({ attempt: true, kept: attempt.is_kept }), "data-trace": attempt.trace?.index ?? "" },
    el("dl", {}, line("Read", attempt.input), line("Wrote", attempt.output)),
    el("p", { class: "verdict" }, verdictWords(attempt, place, sentence),
      attempt.is_kept && !attempt.trace && " The page has no room for its steps, so explain this sentence alone."),
    attempt.trace && el("button", { type: "button", onclick: open }, "Show its steps"));
}

function sentenceItem(sentence, choose) {
  return el("li", {},
    el("p", { class: "source", dir: "auto" }, sentence.source),
    el("ol", {}, sentence.attempts.map((attempt, place) => attemptItem(attempt, place, sentence, choose))),
    !sentence.attempts.length && el("p", { class: "note" }, "The model was not run for this sentence."),
    el("p", { class: "translation", dir: "auto" }, sentence.translation),
    sentence.warnings.map((warning) => el("p", { class: "warning" }, `This sentence ${warning}.`)));
}

/** For each trace, the number of its first sentence, and of its piece if the sentence has several. */
function traceNames({ sentences }) {
  const names = [];
  sentences.forEach(({ attempts }, i) => {
    const traced = attempts.filter(({ trace }) => trace);
    traced.forEach(({ trace, is_kept }, piece) => {
      names[trace.index] ??= `Sentence ${i + 1}${traced.length > 1 ? `, piece ${piece + 1}` : is_kept ? "" : ", rejected"}`;
    });
  });
  return names;
}

/** Returns a function that marks a trace as the one that is shown. */
function showSentences(page, choose) {
  const [list, menu] = [byId("sentence-list"), byId("decode")];
  byId("sentences").hidden = page.is_plain;
  show(list, page.sentences.length
    ? page.sentences.map((sentence) => sentenceItem(sentence, choose))
    : el("p", {}, "This text has no sentence to translate, so the model was not run."));
  menu.hidden = page.is_plain;
  show(menu, traceNames(page).map((name) => el("option", {}, name)));
  menu.onchange = () => choose(menu.selectedIndex);

  return (index) => {
    menu.selectedIndex = index;
    for (const item of list.querySelectorAll(".attempt")) item.classList.toggle("shown", item.dataset.trace === String(index));
  };
}
