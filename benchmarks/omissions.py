"""Measure how well `translate` finds text that a model leaves out.

`made` scores real outputs against sources that have a sentence or a clause added.
`pairs` translates two sentences whose boundary looks like an abbreviation's full stop.
"""

import random
import re
from collections import Counter
from pathlib import Path

from corpus import T5, argument_parser

import shiftright
from shiftright.tokenization.sentences import split_sentences
from shiftright.translation import decoding
from shiftright.translation.attempt_log import AttemptLog
from shiftright.translation.candidates import RecentCandidates
from shiftright.translation.checks import TranslationFault
from shiftright.translation.perturbations import Perturbation

EVERYDAY = Path(__file__).with_name("everyday.txt").read_text(encoding="utf-8").splitlines()
SHORT_SENTENCES = [line for line in EVERYDAY if line.endswith(".")]
FIRST_SENTENCES = """The sale ends on 31 May. He said no. We sell modern art. She ate a ripe fig.
We lay in the sun. My grandmother is ill. Please come in. That is where the children sat.
The shirts need a wash. They went to mass. I spoke to Max. The letter is from Jan.
Bring pens, paper, etc. The shop closes at 6 p.m. The train leaves at 7 a.m.
She moved to the U.S. He works for Acme Inc. We live on Baker St. The prize went to John Smith Jr.
Oranges have vitamin C. We need a plan B. You are taller than I. Wait for 5 min. The rope is 30 ft.
The remark was very apt. They mine iron ore. He is an old man. Talk to our sales rep.
The meeting is on 3 Dec. The answer is no."""
FIRST_SENTENCES = re.split(r"(?<=\.)\s+", FIRST_SENTENCES)
KINDS = "a sentence", "a clause between commas", "a clause after a conjunction"


def lengthened(sentence: str, kind: str, clauses: list[str], stream: random.Random) -> str:
    bare, other = sentence.rstrip("."), stream.choice(SHORT_SENTENCES)
    if kind == KINDS[0]:
        return f"{bare}. {other}"
    if kind == KINDS[1]:
        at = stream.choice([*(comma.start() for comma in re.finditer(", ", bare)), len(bare)])
        return f"{sentence[:at]}, {stream.choice(clauses)}{sentence[at:]}"
    return f"{bare} {stream.choice(['and', 'because', 'while'])} {other[0].lower()}{other[1:]}"


def is_caught(checker, attempt, source: str):
    """Check the attempt as if the model had written it for this source."""
    candidate = attempt.candidate
    (logprobs,) = yield from decoding.score([source], candidate)
    candidate = candidate._replace(logprobs=logprobs[-len(candidate.logprobs) :])
    prepared = next(checker.preparer.versions([source]))
    log = AttemptLog(checker, [source])
    made = attempt._replace(prepared=prepared, candidate=candidate)
    return (yield from log.first_to_pass([made])) is None


def made(translator, lines: list[str], count: int) -> None:
    sentences = [one.strip() for line in lines for one in split_sentences(line, "en")]
    sentences = [one for one in sentences if re.fullmatch(r"[\w ,.'-]{20,}", one, re.ASCII)]
    clauses = [clause for one in sentences[count:] for clause in one.rstrip(".").split(", ")[1:]]
    clauses = [one for one in clauses if re.fullmatch(r"[a-z]\w*( \w+){2,7}", one)]
    done = []
    watched = translator.watched(decoding.plain_job, lambda *both: done.append(both))
    list(watched.translate((one, "") for one in sentences[:count]))
    found = [one for one in done if any(f is TranslationFault.OMISSION for _, f in one[1].checked)]
    for record, _ in found:
        print(record.source, record.translation, *record.warnings, "", sep="\n")
    warned = sum(bool(record.warnings) for record, _ in done)
    print(f"Of {len(done)} sentences, {len(found)} had an omission, and {warned} a warning.")

    stream, checker = random.Random(0), translator.pipeline.checker
    plain = [
        one.kept[0] for _, one in done if [a.perturbation for a in one.kept] == [Perturbation.NONE]
    ]
    plain.sort(key=lambda attempt: attempt.prepared.text)
    for number, kind in enumerate(KINDS):
        works = [
            (0, is_caught(checker, one, lengthened(one.prepared.text, kind, clauses, stream)))
            for one in plain[number :: len(KINDS)]
        ]
        caught = sum(decoding.run(translator.request, RecentCandidates(), works))
        print(f"With {kind} added: {caught} of {len(works)} caught, {caught / len(works):.0%}")


def trigrams(text: str) -> Counter:
    return Counter(text.lower()[at : at + 3] for at in range(len(text) - 2))


def pairs(translator, count: int) -> None:
    """Print those for a reader in which little is left of one sentence's own translation."""
    stream, records = random.Random(0), []
    seconds = [*SHORT_SENTENCES, *["Hurry up.", "Try again.", "Come in.", "Thanks."] * 3]
    seconds += ["Buy now!", "Welcome!", "Any questions?", "Why not?"] * 3
    both = [(FIRST_SENTENCES[n % 30], stream.choice(seconds)) for n in range(count)]
    singles = sorted({one for pair in both for one in pair})
    alone = dict(zip(singles, translator.translate((one, "") for one in singles), strict=True))
    texts = ((" ".join(pair), str(number)) for number, pair in enumerate(both))
    outputs = list(translator.recording_to(records.append).translate(texts))
    warned = {int(record.place.name): record.warnings for record in records if record.warnings}
    doubtful = 0
    for number, (pair, output) in enumerate(zip(both, outputs, strict=True)):
        wanted = [trigrams(alone[one]) for one in pair]
        kept = min((one & trigrams(output)).total() / one.total() for one in wanted)
        doubtful += kept < 0.4 and number not in warned
        if kept < 0.4 or number in warned:
            print(*pair, "|", output, *warned.get(number, ()))
    print(f"Of {count} pairs, {len(warned)} have a warning, and {doubtful} are doubtful.")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("measure", choices=["made", "pairs"])
    parser.add_argument("--model", default=T5)
    parser.add_argument("--target", default="de")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--skip", type=int, default=0, help="lines at the start of the text")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    model = shiftright.load(arguments.model, precision="int8", threads=arguments.threads)
    translator = model.translator("en", arguments.target).reporting_to(lambda _: None)
    lines = (arguments.data / "en.txt").read_text(encoding="utf-8").splitlines()
    if arguments.measure == "made":
        made(translator, lines[arguments.skip :] + lines[: arguments.skip], arguments.count)
    else:
        pairs(translator, arguments.count)


if __name__ == "__main__":
    main()
