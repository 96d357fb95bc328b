"""T5, flan-T5 and MADLAD-400."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from shiftright.families.family import Architecture, Config, Layout, stored, tied, within
from shiftright.families.prompting import Task, own_code
from shiftright.families.tokenizer_class import TokenizerClass
from shiftright.inputs.languages import Pair
from shiftright.transformer.spec import (
    AttentionSpec,
    FeedForwardSpec,
    HeadSpec,
    ModelSpec,
    NormSpec,
    RelativePositions,
    StackSpec,
)

# Relative positions set no limit of their own. This one is 16 times the length T5 was trained on.
MAX_LENGTH = 8192
_EMBEDDINGS = ("shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head")


@dataclass(frozen=True)
class _ByTargetToken:
    """MADLAD-400 reads a token such as <2de> first, and is not told the source's language."""

    codes: list[str]

    def pairs(self) -> Iterable[tuple[str, str]]:
        return ((source, target) for source in self.codes for target in self.codes)

    def task(self, source: str | None, target: str | None) -> tuple[Pair, Task]:
        if source:
            own_code(source, self.codes, "from")
        own_target = own_code(target, self.codes, "to")
        return Pair(source, target or own_target), Task(f"<2{own_target}> ", {})


TOKENIZERS = {
    "T5": TokenizerClass(
        splitting="words",
        # Not those that name a script, a territory or a task: <2Latn>, <2CA>, <2translate>.
        language_token=r"<2([a-z]{2,3}(?:_[A-Z][a-z]{3})?(?:_[A-Z]{2})?)>",
        probe_token="<2en>",
        prompting=lambda known: _ByTargetToken(list(known.tokens)) if known.tokens else None,
    )
}


def describe(config: Config) -> Architecture:
    encoder = _stack(config)
    decoder = replace(encoder, layers=config.count("num_decoder_layers", encoder.layers))
    is_tied = config.get("tie_word_embeddings", bool, True)
    scale = decoder.width**-0.5 if config.get("scale_decoder_outputs", bool, is_tied) else 1.0
    layout = _layout("encoder", encoder) | _layout("decoder", decoder)
    layout["head"] = tied("lm_head", *(_EMBEDDINGS if is_tied else ()))
    return Architecture(
        ModelSpec(encoder, decoder, HeadSpec(scale)), layout, dropout_key="dropout_rate"
    )


def _stack(config: Config) -> StackSpec:
    heads = config.count("num_heads")
    dropout = config.get("dropout_rate", float, 0.1)
    projection = config.get("feed_forward_proj", str, "relu")
    activation = "gelu_new" if projection == "gated-gelu" else projection.removeprefix("gated-")
    buckets = config.count("relative_attention_num_buckets", 32)
    max_distance = config.size("relative_attention_max_distance", 128, most=1 << 16)
    if not 4 <= buckets < 2 * max_distance:
        raise config.unsupported("relative_attention_num_buckets")
    return StackSpec(
        layers=config.count("num_layers"),
        width=config.size("d_model"),
        vocabulary=config.size("vocab_size"),
        max_length=MAX_LENGTH,
        attention=AttentionSpec(
            heads, heads, config.count("d_kv"), scale=1.0, bias=False, dropout=dropout
        ),
        feed_forward=FeedForwardSpec(
            config.size("d_ff"),
            config.activation("dense_act_fn", activation),
            bias=False,
            gated=config.get("is_gated_act", bool, projection.startswith("gated-")),
            dropout=dropout,
        ),
        norm=NormSpec("rms", config.positive("layer_norm_epsilon", 1e-6), first=True),
        positions=RelativePositions(buckets, max_distance),
        dropout=dropout,
        final_dropout=dropout,
    )


def _layout(stack: str, spec: StackSpec) -> Layout:
    layout = {
        "tokens": tied(f"{stack}.embed_tokens", *_EMBEDDINGS),
        "positions": stored(stack, "block.0.layer.0.SelfAttention.relative_attention_bias"),
        "final_norm": stored(stack, "final_layer_norm"),
    }
    expand = ("wi_0", "wi_1") if spec.feed_forward.gated else ("wi",)
    for i in range(spec.layers):
        first, second, third = (f"{stack}.block.{i}.layer.{n}" for n in range(3))
        last = third if stack == "decoder" else second
        layout |= {
            f"{i}.self_attention.query_key_value": stored(f"{first}.SelfAttention", "q", "k", "v"),
            f"{i}.self_attention.output": stored(first, "SelfAttention.o"),
            f"{i}.self_attention.norm": stored(first, "layer_norm"),
            f"{i}.feed_forward.expand": stored(f"{last}.DenseReluDense", *expand),
            f"{i}.feed_forward.contract": stored(last, "DenseReluDense.wo"),
            f"{i}.feed_forward.norm": stored(last, "layer_norm"),
        }
        if stack == "decoder":
            layout |= {
                f"{i}.cross_attention.query": stored(second, "EncDecAttention.q"),
                f"{i}.cross_attention.key_value": stored(f"{second}.EncDecAttention", "k", "v"),
                f"{i}.cross_attention.output": stored(second, "EncDecAttention.o"),
                f"{i}.cross_attention.norm": stored(second, "layer_norm"),
            }
    return within(stack, layout)
