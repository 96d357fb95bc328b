"""A source folder and its translation, for tests of updates."""

from fake_translation import ENGLISH, FakeRequest

from shiftright import OutOfDate
from shiftright.documents import check_translation, translate_folder
from shiftright.translation.translator import Translator

PAGE = (
    "# Backups\n\nThe oven is *very* hot. See the [list](a.md).\n\n* Salt first.\n* Then flour.\n"
)


def knowing(translations):
    """A model that knows which source each of these texts translates."""
    return lambda source, text: -1.0 if translations.get(text) == source else -10.0


class Project:
    """After a run, `read` is what the model read, `records` what was reported, and `stale` what
    was kept."""

    def __init__(self, folder):
        self.en, self.de = folder / "en", folder / "de"

    def source(self, name, content):
        (self.en / name).parent.mkdir(parents=True, exist_ok=True)
        (self.en / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def text(self, name):
        return (self.de / name).read_bytes().decode()

    def correct(self, name, old, new):
        assert old in self.text(name)
        (self.de / name).write_bytes(self.text(name).replace(old, new, 1).encode())
        return self

    def translator(
        self, function=str.upper, languages=ENGLISH, glossary=None, memory=None, **model
    ):
        self.warnings, self.records = [], []
        translator = Translator.of(FakeRequest(function, **model), languages, glossary=glossary)
        translator = translator.remembering(memory) if memory else translator
        self.read = translator.request.submitted
        return translator.reporting_to(self.warnings.append).recording_to(self.records.append)

    def run(self, function=str.upper, languages=ENGLISH, glossary=None, memory=None, **keywords):
        model = {key: keywords.pop(key) for key in ("judge", "weights_digest") if key in keywords}
        translator = self.translator(function, languages, glossary, memory, **model)
        try:
            self.corrected, self.stale = (
                translate_folder(translator, self.en, self.de, **keywords),
                [],
            )
        except OutOfDate as error:
            self.corrected, self.stale = error.edited, list(error.reasons.values())
        return self

    def run_another_model(self, **keywords):
        return self.run(str.title, weights_digest="other", **keywords)

    def findings(self, **keywords):
        return [(one.kind, one.source) for one in check_translation(self.en, self.de, **keywords)]
