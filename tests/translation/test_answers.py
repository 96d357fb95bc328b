"""Where a chat model's translation begins and ends, over a function in place of the model."""

from dataclasses import dataclass

import pytest
from fake_translation import TO_GERMAN, FakeJob, FakeRequest

from shiftright import Result
from shiftright.families.prompting import Task
from shiftright.options import Options
from shiftright.translation.translator import Translator

END = 3


@dataclass
class FakeChat(FakeRequest):
    """Obeys a line break as a stop string. Its tokens are characters."""

    def generation(self, sentence, label):
        answer = self.function(sentence)
        if "\n" in self.options.stop and "\n" in answer:
            answer = answer[: answer.index("\n") + 1]
        else:
            answer += chr(END)
        self.submitted.append(answer)
        return FakeJob(answer)

    def result(self, job):
        return Result(job.text[:-1], list(map(ord, job.text)), [0.0] * len(job.text), 0, "stop")


def translate(text, answer):
    options, task = Options(eos_token_id=(END,)), Task("", {}, suffix="<answer>")
    request = FakeChat(lambda _: answer, options=options, task=task)
    request.tokenizer.decode = lambda ids: "".join(chr(one) for one in ids if one != END)
    (translation,) = Translator.of(request, TO_GERMAN).translate([(text, "Input")])
    return translation, len(request.submitted)


@pytest.mark.parametrize(
    ("answer", "decodes"),
    [
        ("Rosen sind rot, Veilchen sind blau.", 1),
        ("Rosen sind rot, Veilchen sind blau.\n\nThis is a rhyme.", 1),
        ("Rosen sind rot,\nVeilchen sind blau.", 2),
        ("Rosen sind rot,\n\nVeilchen sind blau.\n(Note: this is a well-known rhyme.)", 2),
        ("\n\nRosen sind rot, Veilchen sind blau.", 2),
        ("Here is the translation in German:\n\nRosen sind rot, Veilchen sind blau.\nEnjoy!", 2),
    ],
)
def test_all_of_the_translation_is_taken_and_nothing_else(answer, decodes):
    expected = "Rosen sind rot, Veilchen sind blau."
    assert translate("Roses are red, violets are blue.", answer) == (expected, decodes)


def test_a_short_translation_does_not_take_in_its_comment():
    assert translate("Good afternoon", "Guten Tag\n\nThis is a formal greeting.")[0] == "Guten Tag"


@pytest.mark.parametrize("comment", ["\n\nThis is formal.", "\n(A formal phrase.)"])
@pytest.mark.parametrize("stop", [".", ""])
def test_a_comment_does_not_make_up_for_a_shorter_language(comment, stop):
    source = f"Thank you very much indeed for your attention{stop}"
    assert translate(source, f"Danke fürs Zuhören{stop}{comment}")[0] == f"Danke fürs Zuhören{stop}"


def test_tags_find_their_place_after_an_announcement():
    translation, _ = translate("The <b>oven</b> is hot.", "In German:\nDer Ofen ist heiß.")
    assert translation.replace("<b>", "").replace("</b>", "") == "Der Ofen ist heiß."
    assert "<b>" in translation
