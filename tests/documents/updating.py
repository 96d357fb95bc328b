"""A source folder and its translation, for tests of updates."""

from fake_translation import ENGLISH, fake_translator

from shiftright.documents import translate_folder


class Project:
    """After a run, `read` is what the model read, and `records` what was reported."""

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

    def translator(self, function=str.upper, languages=ENGLISH, glossary=None, memory=None):
        self.warnings, self.records = [], []
        translator = fake_translator(function, languages, glossary=glossary)
        translator = translator.remembering(memory) if memory else translator
        self.read = translator.request.submitted
        return translator.reporting_to(self.warnings.append).recording_to(self.records.append)

    def run(self, function=str.upper, languages=ENGLISH, glossary=None, memory=None, **keywords):
        translator = self.translator(function, languages, glossary, memory)
        self.corrected = translate_folder(translator, self.en, self.de, **keywords)
        return self

    def run_another_model(self):
        """The fake model's fingerprint is always the same, but a glossary is a setting too."""
        return self.run(str.title, glossary={"zebra": "Zebra"})
