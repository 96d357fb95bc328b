"""Marian (OPUS-MT): the 2017 paper's layout."""

from collections.abc import Iterable
from dataclasses import replace

from shiftright.families import bart
from shiftright.families.family import OWN_HEAD, Architecture, Config, tied
from shiftright.families.language_groups import members
from shiftright.families.prompting import Task, own_code
from shiftright.families.tokenizer_class import LanguageInfo, TokenizerClass
from shiftright.inputs.languages import UNDETERMINED, Pair, parse
from shiftright.transformer.spec import HeadSpec, ModelSpec, SinusoidalPositions


def describe(config: Config) -> Architecture:
    positions = SinusoidalPositions(steps=config.even_size("d_model") / 2)
    encoder, decoder = (
        replace(bart.stack(config, name), positions=positions, embedding_norm=False)
        for name in ("encoder", "decoder")
    )
    layout = bart.layout(config)
    if not config.get("share_encoder_decoder_embeddings", bool, True):
        decoder = replace(decoder, vocabulary=config.size("decoder_vocab_size", decoder.vocabulary))
        is_tied = config.get("tie_word_embeddings", bool, True)
        group = ("decoder.embed_tokens", "lm_head") if is_tied else ()
        layout["encoder.tokens"] = tied("encoder.embed_tokens")
        layout["decoder.tokens"] = tied("decoder.embed_tokens", *group)
        layout["head"] = tied("lm_head", *group, lone_bias="final_logits_bias")
    spec = ModelSpec(encoder, decoder, HeadSpec(bias=True))
    # Some conversions store a head that the model was not trained with, and then write nonsense.
    ignores_head = bool(layout["head"].tied_to) and not config.get(OWN_HEAD, bool, False)
    return Architecture(spec, layout, "model.", ignores_stored_head=ignores_head)


class _ByTargetPrefix:
    """A model with many targets reads a token such as >>deu<< first. Others are told nothing."""

    def __init__(self, languages: LanguageInfo) -> None:
        self._sources, self._targets = (
            [code for code in str(languages.tokenizer_config.get(side) or "").split("+") if code]
            for side in ("source_lang", "target_lang")
        )
        self._tokens = list(languages.tokens)
        # A model of one pair may have the tokens of those two languages by accident.
        pair = [*_singles(self._sources)[:1], *_singles(self._targets)[:1]]
        is_one_pair = len(set(pair)) == len(self._sources + self._targets) == 2
        if is_one_pair and pair[0] in self._tokens and set(self._tokens) <= set(pair):
            self._tokens = []

    def pairs(self) -> Iterable[tuple[str, str]]:
        sources, targets = _languages(self._sources), self._tokens or _languages(self._targets)
        if "mul" in self._sources:  # it reads more languages than are listed
            sources.append(UNDETERMINED)
        return ((source, target) for source in sources for target in targets)

    def task(self, source: str | None, target: str | None) -> tuple[Pair, Task]:
        sources, targets = _singles(self._sources), self._tokens or _singles(self._targets)
        if sources and (source or len(sources) == 1):
            source = own_code(source, sources, "from")
        own_target = own_code(target, targets, "to") if targets else None
        prefix = f">>{own_target}<< " if self._tokens else ""
        return Pair(source, target or own_target), Task(prefix, {})


def _languages(codes: list[str]) -> list[str]:
    """Replace each group with its members."""
    return [language for code in codes for language in members(code)] or [UNDETERMINED]


def _singles(codes: list[str]) -> list[str]:
    """Return the codes if each names one language, and [] if any is a group, as gmw is."""
    return codes if all(len(parse(code).code) == 2 for code in codes) else []


TOKENIZERS = {
    "Marian": TokenizerClass(
        numbering="table per side", language_token=r">>(.+)<<", prompting=_ByTargetPrefix
    )
}
