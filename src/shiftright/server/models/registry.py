"""The models that were loaded at the start. A request can only choose among them."""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import PureWindowsPath

from shiftright.errors import ShiftrightError
from shiftright.inputs.languages import UNDETERMINED, is_same_language, parse, short_code, tag
from shiftright.model import Model
from shiftright.server.errors import Refusal

_MAX_CODE_CHARACTERS = 35
_OPENAI_SPEECH_MODEL = "whisper-1"  # many clients can name no other


class ModelRegistry:
    def __init__(self, models: Mapping[str, Model]) -> None:
        if not models:
            raise ShiftrightError("A server needs at least one model.")
        self.models = dict(models)
        short_names = [_last_part(name) for name in models]
        self._full_names = {  # a short name that two models have names neither
            short: name
            for short, name in zip(short_names, models, strict=True)
            if short and short_names.count(short) == 1
        } | {name: name for name in models}
        self._speech = [name for name, model in models.items() if model.spec.takes_audio]
        self._text = [name for name in models if name not in self._speech]
        self.pairs = {name: _pairs(models[name]) if name in self._text else {} for name in models}
        # Beside a model that is made for it, a chat model translates only when it is named.
        translating = [name for name in models if self.pairs[name]]
        self._translators = [n for n in translating if models[n].spec.encoder] or translating
        self._translators.sort(key=lambda name: _generality(self.pairs[name]))
        self.targets: dict[str, set[str]] = {}  # by source, of requests that name no model
        for name in self._translators:
            for source, targets in self.pairs[name].items():
                if source != UNDETERMINED:
                    self.targets.setdefault(source, set()).update(set(targets) - {UNDETERMINED})
        self._first_for = lru_cache(256)(self._search)

    def name(self, given: str) -> str:
        """Return a text model's full name. `given` may be empty if there is only one."""
        given = self._full_names.get(given, given)
        if not given and len(self._text) == 1:
            return self._text[0]
        if given in self._speech or not (given or self._text):
            raise Refusal(
                f"{given or self._speech[0]} takes audio, not text. Upload a recording to "
                "/v1/audio/transcriptions.",
                "model",
            )
        return self.served(given)

    def speech_name(self, given: str) -> str:
        given = self._full_names.get(given, given)
        if given in self._text:
            choices = ", ".join(self._speech)
            raise Refusal(f"{given} takes text, not audio. Name one of {choices}.", "model")
        is_alias = given == _OPENAI_SPEECH_MODEL and given not in self.models
        if is_alias or (not given and len(self._speech) == 1):
            return self._speech[0]
        return self.served(given)

    def check_takes_audio(self) -> None:
        if not self._speech:
            raise Refusal(
                "This server's models take text, not audio. Start it with a speech model, such as "
                "--model openai/whisper-base.",
                "model",
            )

    def served(self, given: str) -> str:
        if given not in self._full_names:
            problem = f"The model {given!r:.80} is not served" if given else "Name a model"
            raise Refusal(
                f"{problem}. This server has {', '.join(self.models)}.",
                "model",
                404 if given else 400,
                "model_not_found" if given else None,
            )
        return self._full_names[given]

    def translating(self, source: str, target: str, given: str = "") -> Model:
        """Return the named model, or else the most specialised one that has the pair."""
        if max(len(source), len(target)) > _MAX_CODE_CHARACTERS:
            raise Refusal("A language is named by its code, such as de or pt-BR.")
        return self.models[self.name(given)] if given else self._first_for(source, target)

    def _search(self, source: str, target: str) -> Model:
        problem = "This server has no model that translates."
        unknown = f"No model here translates from {source} to {target}. See /languages."
        for name in self._translators:
            model = self.models[name]
            try:
                model.tokenizer.translation_task(model.settings, source, target)
            except ShiftrightError as error:
                problem = str(error)
                continue
            # A chat model takes more languages than it lists.
            if not model.spec.encoder or _has_languages(self.pairs[name], source, target):
                return model
            problem = unknown
        raise Refusal(unknown if len(self._translators) > 1 else problem)


def _last_part(name: str) -> str:
    """Return t5-small for google-t5/t5-small, and tuned for ./tuned/ on any system."""
    return PureWindowsPath(name).name


def _targets(pairs: Mapping[str, list[str]]) -> set[str]:
    return {target for listed in pairs.values() for target in listed}


def _generality(pairs: Mapping[str, list[str]]) -> int:
    """Rank a model: 0 for one pair, 1 for several, and 2 if it leaves a language open."""
    targets = _targets(pairs)
    if UNDETERMINED in pairs.keys() | targets:
        return 2
    return int(len({parse(code).code for code in (*pairs, *targets)}) > 2)


def _has_languages(pairs: Mapping[str, list[str]], source: str, target: str) -> bool:
    """Check that both languages are listed, in whatever script or territory."""

    def has(codes: Iterable[str], wanted: str) -> bool:
        return any(code == UNDETERMINED or parse(code).code == parse(wanted).code for code in codes)

    return has(pairs, source) and has(_targets(pairs), target)


def _pairs(model: Model) -> dict[str, list[str]]:
    """Return the model's target languages by source language."""
    prompting, listed = model.tokenizer.prompting(model.settings), cache(_public_code)
    if not prompting:
        return {}
    pairs: dict[str, set[str]] = {}
    for source, target in prompting.pairs():
        pairs.setdefault(listed(source), set()).add(listed(target))
    return {source: sorted(pairs[source] - {source}) for source in sorted(pairs)}


def _public_code(code: str) -> str:
    """Return the code for clients: de for deu_Latn, zh-Hant for zho_Hant, and pt-BR for pob."""
    return short_code(code) if is_same_language(code, short_code(code)) else tag(code)
