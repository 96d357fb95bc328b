"""Options that describe one whole output, such as its first words, and so suit one sentence.

That sentence is never retried in pieces, because each piece would have to obey them too.
"""

from collections.abc import Iterator
from dataclasses import replace

from shiftright.errors import ShiftrightError
from shiftright.options import Options
from shiftright.results import Result
from shiftright.translation import segments
from shiftright.translation.drafts import Draft
from shiftright.translation.marks import Passage, has_words, joined
from shiftright.translation.memory import Output
from shiftright.translation.run import Piece, Run

_STEERING = ("target_prefix", "force_words", "force_words_ids", "regex", "json_schema")


def steering_option(options: Options) -> str | None:
    return next((name for name in _STEERING if getattr(options, name)), None)


def refusal(option: str | None, cause: str) -> ShiftrightError:
    way_out = "use a glossary" if "force" in str(option) else f"leave {option} out"
    return ShiftrightError(
        f"{option} applies to one sentence, but {cause}. Translate that sentence alone, or "
        f"{way_out}."
    )


class SteeredRun(Run):
    _has_sentence = False

    def _started(self, passage: Passage, label: str) -> Iterator[Piece]:
        before, sentence, after = segments.peel(passage)
        if not has_words(sentence):
            yield Piece(passage)
        elif self._has_sentence:
            cause = f"{joined(sentence)[:40]!r} starts a second ({label})"
            raise refusal(self._translator.steering, cause)
        else:
            self._has_sentence = True
            yield Piece(before, sentence, after, label)

    def _finished(self, piece: Piece) -> Passage:
        if not piece.sentence:
            return piece.before
        sentence, label = piece.sentence, piece.label
        for draft in self._drafts(sentence):
            result = self._result(draft, piece)
            output = Output.of(result, self._generator)
            if output.text and (restored := self._restored(draft, output)):
                for word in result.missing_words:
                    self._doubt(label, sentence, f"was translated without the term {word!r}")
                if cut := self._wanted_cut(output):
                    self._doubt(label, sentence, cut)
                elif problem := self._problem(draft, output):
                    self._doubt(label, sentence, f"has a translation that {problem}")
                return [*piece.before, *restored, *piece.after]
        raise ShiftrightError(
            f"{label}: with this {self._translator.steering}, the translation is empty or loses a "
            "protected span or glossary term. Loosen it or leave it out."
        )

    def _result(self, draft: Draft, piece: Piece) -> Result:
        """The prefix may hold the sentence's marks, which the model knows only as in the draft."""
        options = self._generator.options
        prefix = options.target_prefix.removeprefix(joined(piece.before))
        for name, parts in draft.stand_ins.items():
            prefix = prefix.replace(joined(parts), name, 1)
        for _, tag in draft.tags:
            prefix = prefix.replace(tag.raw, "", 1)
        generator = replace(self._generator, options=replace(options, target_prefix=prefix))
        return generator.results([(draft.text, piece.label)])[0]
