"""The published model that translates a pair when none is named."""

import re

from shiftright.errors import ShiftrightError
from shiftright.inputs.languages import short_code

# Helsinki-NLP calls most of its models opus-mt-<source>-<target>. These pairs have other names.
_OTHER_NAMES = {
    "tc-big-en-lt": "en-lt",
    "tc-big-en-lv": "en-lv",
    "tc-big-en-pt": "en-pt",
    "tc-big-en-tr": "en-tr",
    "en-gmq": "en-no",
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


def default_model(source: str | None, target: str | None) -> str:
    """Its hub name. Between two languages other than English, there may be no such model."""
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
