"""The models that were loaded at the start. A request can only choose among them."""

from collections.abc import Mapping
from functools import cache, lru_cache

from shiftright.errors import ShiftrightError
from shiftright.inputs.languages import is_same_language, short_code, tag
from shiftright.model import Model
from shiftright.server.errors import Refusal

_MAX_CODE_CHARACTERS = 35


class Catalog:
    def __init__(self, models: Mapping[str, Model]) -> None:
        if not models:
            raise ShiftrightError("A server needs at least one model.")
        self.models = dict(models)
        self.pairs = {name: _pairs(model) for name, model in models.items()}
        # Beside a model that is made for it, a chat model translates only when it is named.
        translating = [name for name in models if self.pairs[name]]
        self._translators = [n for n in translating if models[n].spec.encoder] or translating
        self.targets: dict[str, set[str]] = {}  # by source, of requests that name no model
        for name in self._translators:
            for source, targets in self.pairs[name].items():
                self.targets.setdefault(source, set()).update(targets)
        self._first_for = lru_cache(256)(self._search)

    def name(self, given: str) -> str:
        """A request may leave the name out if there is only one."""
        if not given and len(self.models) == 1:
            return next(iter(self.models))
        if given not in self.models:
            problem = f"The model {given!r:.80} is not served" if given else "Name a model"
            raise Refusal(
                f"{problem}. This server has {', '.join(self.models)}.",
                "model",
                404 if given else 400,
                "model_not_found" if given else None,
            )
        return given

    def translating(self, source: str, target: str, given: str = "") -> Model:
        """The named model, or else the first that has the pair."""
        if max(len(source), len(target)) > _MAX_CODE_CHARACTERS:
            raise Refusal("A language is named by its code, such as de or pt-BR.")
        return self.models[self.name(given)] if given else self._first_for(source, target)

    def _search(self, source: str, target: str) -> Model:
        problem = "This server has no model that translates."
        for name in self._translators:
            model = self.models[name]
            try:
                model.tokenizer.translation_task(model.settings, source, target)
                return model
            except ShiftrightError as error:
                problem = str(error)
        if len(self._translators) > 1:
            problem = f"No model here translates from {source} to {target}. See /languages."
        raise Refusal(problem)


def _pairs(model: Model) -> dict[str, list[str]]:
    """Target languages by source language."""
    prompting, listed = model.tokenizer.prompting(model.settings), cache(_listed)
    pairs: dict[str, set[str]] = {}
    for source, target in prompting.pairs() if prompting else ():
        pairs.setdefault(listed(source), set()).add(listed(target))
    return {source: sorted(pairs[source] - {source}) for source in sorted(pairs)}


def _listed(code: str) -> str:
    """Such as de for deu_Latn and de_DE, zh-Hant for zho_Hant, and pt-BR for pob."""
    return short_code(code) if is_same_language(code, short_code(code)) else tag(code)
