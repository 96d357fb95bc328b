"""Which translator each text of a request goes to, by its fields and its detected language."""

from shiftright.errors import ShiftrightError
from shiftright.inputs.languages import english_name, is_same_language
from shiftright.server.errors import Refusal
from shiftright.server.libretranslate.prose import prose_of
from shiftright.server.models.detection import MIN_CONFIDENCE, Detection
from shiftright.server.parsing.bodies import Fields, typed
from shiftright.server.parsing.fields import ENGINE_OPTIONS, TEXT_OPTIONS, engine_options, take
from shiftright.server.resources.limits import MAX_OPTION_ITEMS
from shiftright.server.service import Service
from shiftright.translation.translator import Translator

_MAX_WARNINGS = 100


class TranslationPlan:
    """The translators that a request needs, each with the indices of its texts."""

    def __init__(self, service: Service, fields: Fields, texts: list[str], format: str) -> None:
        source, self.target = (take(fields, name, str) for name in ("source", "target"))
        if not source or not self.target:
            raise Refusal("source and target are language codes, such as en. source may be auto.")
        self._service = service
        self._model_name = take(fields, "model", str, "")
        if self._model_name:
            service.registry.name(self._model_name)
        self._glossary = take({"glossary": typed(fields.get("glossary"))}, "glossary", dict, {})
        if len(self._glossary) > MAX_OPTION_ITEMS:
            raise Refusal(f"glossary may have {MAX_OPTION_ITEMS} terms.")
        # Like LibreTranslate, pass over fields that mean nothing here.
        given = {k: v if k in TEXT_OPTIONS else typed(v) for k, v in fields.items()}
        given = {name: value for name, value in given.items() if name in ENGINE_OPTIONS}
        self._options = engine_options(given, service.limits)
        if style := take(fields, "style", str, ""):
            self._options["style"] = style
        self._warnings: list[str] = []

        self.detected = None
        self._labels = [
            f"Text {i + 1}" if len(texts) > 1 else "The text" for i in range(len(texts))
        ]
        by_source = {source: list(range(len(texts)))}
        if source == "auto":
            proses = [prose_of(text, format) for text in texts]
            self.detected = service.detector.of_each(proses)
            by_source = self._by_language(proses, self.detected)
        self.groups = [
            (self._translator(code, indices), indices)
            for code, indices in by_source.items()
            if indices and not self._is_target(code)
        ]

    def remarks(self) -> dict[str, list[str]]:
        """Return the warnings as a field of the answer.

        They quote the text, so no log gets them.
        """
        return {"warnings": self._warnings} if self._warnings else {}

    def _warn(self, message: str) -> None:
        if len(self._warnings) < _MAX_WARNINGS:
            self._warnings.append(message)

    def _by_language(self, proses: list[str], detected: list[Detection]) -> dict[str, list[int]]:
        """Group the texts' indices by detected language, leaving out texts that have no words."""
        indices: dict[str, list[int]] = {}
        for index, (prose, found) in enumerate(zip(proses, detected, strict=True)):
            if not any(map(str.isalpha, prose)):
                continue
            indices.setdefault(code := found["language"], []).append(index)
            if found["confidence"] < MIN_CONFIDENCE and self._is_target(code):
                self._warn(
                    f"{self._labels[index]} is unchanged, because it may be in "
                    f"{english_name(code)} already. If it is not, give source."
                )
        return indices

    def _is_target(self, source: str) -> bool:
        return is_same_language(source, self.target) and bool(english_name(source))

    def _translator(self, source: str, indices: list[int]) -> Translator:
        try:
            model = self._service.registry.translating(source, self.target, self._model_name)
        except ShiftrightError as error:
            if self.detected is None or self._model_name:
                raise
            guess = f"{self._labels[indices[0]]} seems to be in {english_name(source)}"
            raise Refusal(f"{guess}. {error} If the guess is wrong, give source.") from None
        translator = model.translator(source, self.target, self._glossary or None, **self._options)
        bounded = self._service.limits.bound(translator.request)
        return translator.decoding_with(bounded).reporting_to(self._warn)
