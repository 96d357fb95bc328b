"""The published model that translates a pair when none is named."""

import re
from collections.abc import Callable

from shiftright.checkpoint.downloading import NoSuchModel
from shiftright.checkpoint.hub import locate
from shiftright.errors import ShiftrightError
from shiftright.families import m2m_100
from shiftright.inputs.languages import closest, short_code

# Helsinki-NLP calls most of its models opus-mt-<source>-<target>. These pairs have other names.
_OTHER_NAMES = {
    "tc-big-en-lt": "en-lt",
    "tc-big-en-lv": "en-lv",
    "tc-big-en-pt": "en-pt",
    "tc-big-en-tr": "en-tr",
    "en-gmq": "en-no",
    "en-tl": "en-fil",
    "tl-en": "fil-en",
    "en-zls": "en-bs en-hr en-sl en-sr",
    "en-zlw": "en-pl",
    "gmq-en": "no-en",
    "grk-en": "el-en",
    "roa-en": "pt-en ro-en",
    "zls-en": "bs-en hr-en sl-en sr-en",
}
# These have no OPUS-MT model of their own, or, for ja and ko, one that is known to write nonsense.
_M2M100_FROM_ENGLISH = "am be bn fa gu ja ka kk km kn ko lo mn ms my ne pa ps si so ta th uz yo zu"
_M2M100_TO_ENGLISH = "am be fa gu he kk km kn lo lt mn ms my ne ps si so sw ta uz zu"
_M2M100 = "facebook/m2m100_418M"
_M2M100_CODES = m2m_100.CODES.split()


def find_default_model(
    source: str | None,
    target: str | None,
    revision: str | None = None,
    tell: Callable[[str], None] = lambda message: None,
) -> str:
    """Fetch the pair's default model, or M2M100 if the hub has no such one, and return its name.

    A hub that gives no answer is an error, so that the choice never depends on the connection.
    """
    name = default_model(source, target)
    fits_m2m100 = all(closest(_code(code or ""), _M2M100_CODES) for code in (source, target))
    tell(f"Using {name}. To choose another model, give --model.")
    while True:
        try:
            locate(name, revision)
            return name
        except ShiftrightError as error:
            has_fallback = fits_m2m100 and name != _M2M100
            if not (has_fallback and isinstance(error, NoSuchModel)):
                example = f"such as --model {_M2M100}, " if has_fallback else ""
                advice = f"Name another with --model, {example}or a folder."
                raise ShiftrightError(f"{error} {advice}") from None
        tell(f"The hub has no such model, so {_M2M100} is used instead.")
        name = _M2M100


def default_model(source: str | None, target: str | None) -> str:
    """Return the hub name of the first choice for a pair, which may not exist."""
    if not source or not target:
        raise ShiftrightError("Name both languages with --from and --to, or a model with --model.")
    source, target = _code(source), _code(target)
    if source == "en" and target in _M2M100_FROM_ENGLISH.split():
        return _M2M100
    if target == "en" and source in _M2M100_TO_ENGLISH.split():
        return _M2M100
    pair = f"{source}-{target}"
    name = next((name for name, pairs in _OTHER_NAMES.items() if pair in pairs.split()), pair)
    return f"Helsinki-NLP/opus-mt-{name}"


def _code(given: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2,3}([-_]\w+)*", given):
        raise ShiftrightError(f"{given} is no language code. Use one such as de or pt-BR.")
    return short_code(given)
