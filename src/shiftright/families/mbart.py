"""mBART and mBART-50: BART with the norms first."""

from dataclasses import replace

from shiftright.families import bart
from shiftright.families.family import Architecture, Config
from shiftright.families.prompting import ByLanguageTokens
from shiftright.families.tokenizer_class import LanguageInfo, TokenizerClass
from shiftright.transformer.spec import HeadSpec, ModelSpec

# In the order of their ids. The original mBART has the first 25.
_CODES = """
ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV
my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID
ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA
ur_PK xh_ZA gl_ES sl_SI
"""


def describe(config: Config) -> Architecture:
    stacks = (bart.stack(config, name) for name in ("encoder", "decoder"))
    encoder, decoder = (replace(stack, norm=replace(stack.norm, first=True)) for stack in stacks)
    spec = ModelSpec(encoder, decoder, HeadSpec(bias=True))
    return Architecture(spec, bart.layout(config), optional_prefix="model.")


def _prompting(languages: LanguageInfo) -> ByLanguageTokens:
    return ByLanguageTokens(languages.tokens, list(languages.tokens), "decoder_start_token_id")


def _prompting_of_50(languages: LanguageInfo) -> ByLanguageTokens:
    """Offer every target, or only English if the settings force it, as many-to-one's do."""
    tokens, forced = languages.tokens, languages.defaults.get("forced_bos_token_id")
    writes_only_english = forced is not None and forced == tokens.get("en_XX")
    return ByLanguageTokens(tokens, ["en_XX"] if writes_only_english else list(tokens))


_MBART_50 = TokenizerClass(
    splitting="spaces",
    numbering="fairseq",
    appended=lambda _: [*_CODES.split(), "<mask>"],
    language_token=r"([a-z]{2}_[A-Z]{2})",
    assumed_language="en_XX",
    prompting=_prompting_of_50,
)
TOKENIZERS = {
    "MBart": replace(
        _MBART_50,
        splitting="words",
        appended=lambda _: [*_CODES.split()[:25], "<mask>"],
        starts_from_language=True,
        prompting=_prompting,
    ),
    "MBart50": _MBART_50,
}
