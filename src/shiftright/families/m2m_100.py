"""M2M100 and NLLB: norms first, and fairseq's sinusoids."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shiftright.families import bart
from shiftright.families.family import Architecture, Config
from shiftright.families.prompting import ByLanguageTokens
from shiftright.families.tokenizer_class import LanguageInfo, TokenizerClass
from shiftright.transformer.spec import ModelSpec, SinusoidalPositions

# In the order of their ids.
CODES = """
af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha
he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne
nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo
xh yi yo zh zu
"""
_WMT21_CODES = "en ha is ja cs ru zh de"


def describe(config: Config) -> Architecture:
    config = config.with_defaults(
        scale_embedding=True, activation_function="relu", attention_dropout=0.1
    )
    positions = SinusoidalPositions(
        steps=config.even_size("d_model") / 2 - 1,
        first=config.get("pad_token_id", int, 1) + 1,
        single_precision=True,
    )
    encoder, decoder = (
        replace(s, norm=replace(s.norm, first=True), positions=positions, embedding_norm=False)
        for s in (bart.stack(config, "encoder"), bart.stack(config, "decoder"))
    )
    return Architecture(ModelSpec(encoder, decoder), bart.layout(config), optional_prefix="model.")


def _language_tokens(tokenizer_config: Mapping[str, Any]) -> list[str]:
    codes = _WMT21_CODES if tokenizer_config.get("language_codes") == "wmt21" else CODES
    return [f"__{code}__" for code in codes.split()]


def _prompting(languages: LanguageInfo) -> ByLanguageTokens:
    return ByLanguageTokens(languages.tokens, list(languages.tokens))


TOKENIZERS = {
    "M2M100": TokenizerClass(
        numbering="table",
        appended=_language_tokens,
        language_token=r"__([a-z]{2,3})__",
        assumed_language="en",
        prompting=_prompting,
    ),
    "Nllb": TokenizerClass(
        language_token=r"([a-z]{3}_[A-Z][a-z]{3})",
        assumed_language="eng_Latn",
        prompting=_prompting,
    ),
}
