"""What transformers, CTranslate2 and faster-whisper call things, for errors and docs/switching.md.

None of these names is accepted, so that each thing has one name here.
"""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import NamedTuple

from shiftright.errors import ShiftrightError

LIBRARIES = ("transformers", "CTranslate2", "faster-whisper")


class OtherNames(NamedTuple):
    """Other libraries' names for one thing, separated by spaces, and what to use here."""

    advice: str
    transformers: str = ""
    ctranslate2: str = ""
    faster_whisper: str = ""


METHODS = (
    OtherNames(
        "Call `translate` for text, or `generate` for one sentence as it is.",
        ctranslate2="translate_batch",
    ),
    OtherNames("Call `generate` with a list.", ctranslate2="generate_batch"),
    OtherNames(
        "Call `generate_iter` or `translate_lines`.",
        ctranslate2="generate_iterable translate_iterable",
    ),
    OtherNames("Call `stream`.", ctranslate2="generate_tokens"),
    OtherNames(
        "Call `score`.", transformers="compute_transition_scores", ctranslate2="score_batch"
    ),
    OtherNames("Call `logits`.", transformers="forward", ctranslate2="forward_batch"),
    OtherNames("Give `load` the `device` and `precision`.", transformers="to cuda half"),
    OtherNames("Leave it out: a model is always ready for inference.", transformers="eval"),
)
LOADING = (
    OtherNames(
        "Give `load` a `precision`, such as `int8`.",
        transformers="dtype torch_dtype quantization_config",
        ctranslate2="compute_type",
        faster_whisper="compute_type",
    ),
    OtherNames(
        "Give `load` a `device`, such as `cuda:1`.",
        transformers="device_map",
        ctranslate2="device_index",
        faster_whisper="device_index",
    ),
    OtherNames(
        "Give `load` a number of `threads`.",
        ctranslate2="intra_threads inter_threads",
        faster_whisper="cpu_threads num_workers",
    ),
    OtherNames("Give `load` a `draft`.", transformers="assistant_model prompt_lookup_num_tokens"),
    OtherNames(
        "Set `HF_HUB_CACHE`, `HF_HUB_OFFLINE` or `HF_TOKEN` in the environment.",
        transformers="cache_dir local_files_only token",
        faster_whisper="download_root local_files_only use_auth_token",
    ),
    OtherNames(
        "Leave it out: no code from a checkpoint is ever run.", transformers="trust_remote_code"
    ),
    OtherNames(
        "Leave it out: that is arranged for you.",
        transformers="attn_implementation low_cpu_mem_usage use_cache batch_size",
        ctranslate2="flash_attention max_batch_size batch_type static_prompt",
        faster_whisper="batch_size",
    ),
)
DECODING = (
    OtherNames("Use `num_beams`.", ctranslate2="beam_size", faster_whisper="beam_size"),
    OtherNames("Use `num_return_sequences`.", ctranslate2="num_hypotheses"),
    OtherNames(
        "Use `early_stopping`, which is the nearest.",
        ctranslate2="patience",
        faster_whisper="patience",
    ),
    OtherNames("Use `max_new_tokens`.", ctranslate2="max_decoding_length"),
    OtherNames("Use `min_new_tokens`.", ctranslate2="min_decoding_length"),
    OtherNames("Use `temperature`.", ctranslate2="sampling_temperature"),
    OtherNames("Use `top_k`.", ctranslate2="sampling_topk"),
    OtherNames("Use `top_p`.", ctranslate2="sampling_topp"),
    OtherNames(
        "Use `stop`, which is cut from the text.", transformers="stop_strings stopping_criteria"
    ),
    OtherNames("Use `eos_token_id`, or `stop` for text.", ctranslate2="end_token"),
    OtherNames(
        "Use `bad_words`, or `suppress_tokens` for ids.",
        ctranslate2="suppress_sequences disable_unk",
    ),
    OtherNames("Use `logit_bias`, for single tokens.", transformers="sequence_bias"),
    OtherNames("Use `logits_callback`.", transformers="logits_processor prefix_allowed_tokens_fn"),
    OtherNames("Use `force_words`.", transformers="constraints"),
    OtherNames("Use `target_prefix`, which is a text.", transformers="decoder_input_ids"),
    OtherNames("Use `source` and `target`.", transformers="src_lang tgt_lang"),
    OtherNames("Give `chat` a `reasoning_effort`.", transformers="enable_thinking"),
    OtherNames("Call `stream`.", transformers="streamer", ctranslate2="callback"),
    OtherNames("Give the options as keywords.", transformers="generation_config generate_kwargs"),
    OtherNames(
        "Leave it out: a result has its `score` and `logprobs`, and `top_logprobs` adds more.",
        transformers="output_scores output_logits return_dict_in_generate",
        ctranslate2="return_scores return_logits_vocab",
    ),
    OtherNames(
        "Leave it out: a result holds only what is new.",
        transformers="return_full_text",
        ctranslate2="include_prompt_in_result",
    ),
    OtherNames(
        "Use `alignments`, or call `explain`.",
        transformers="output_attentions",
        ctranslate2="return_attention",
    ),
    OtherNames(
        "Leave it out: an input is never cut, and one that is too long is refused.",
        transformers="truncation",
        ctranslate2="max_input_length",
    ),
)
SPEECH = (
    OtherNames(
        "Give `transcribe` a `prompt`, with the names and terms.",
        transformers="prompt_ids",
        faster_whisper="initial_prompt hotwords",
    ),
    OtherNames("Give `transcribe` the `language` and `task`.", transformers="forced_decoder_ids"),
    OtherNames(
        "Leave it out: segments always have times, and `word_timestamps` adds those of words.",
        transformers="return_timestamps",
        faster_whisper="without_timestamps",
    ),
    OtherNames("Give `transcribe` a `progress` function.", faster_whisper="log_progress"),
    OtherNames(
        "Leave it out: `transcribe` finds the speech and its languages, and cuts it at pauses.",
        transformers="chunk_length_s",
        faster_whisper="vad_filter vad_parameters chunk_length multilingual "
        "condition_on_previous_text",
    ),
    OtherNames(
        "Leave it out: `transcribe` checks its text, and decodes a bad part again.",
        transformers="logprob_threshold",
        faster_whisper="best_of compression_ratio_threshold log_prob_threshold "
        "no_speech_threshold hallucination_silence_threshold",
    ),
)
SECTIONS = {"Methods": METHODS, "Loading": LOADING, "Decoding": DECODING, "Speech": SPEECH}


def advice_on(
    name: str, rows: Collection[OtherNames] = (*LOADING, *DECODING, *SPEECH)
) -> str | None:
    """Say whose name it is, and what to do here."""
    for advice, *names in rows:
        owners = [owner for owner, own in zip(LIBRARIES, names, strict=True) if name in own.split()]
        if owners:
            return f"That name is from {' and '.join(owners)}. {advice.replace('`', '')}"
    return None


def unknown(name: str, known: Collection[str], noun: str, page: str) -> ShiftrightError:
    """Return the error for a keyword that a call does not take."""
    close = get_close_matches(name, known, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"Leave it out, or see docs/{page}.md."
    return ShiftrightError(f"Unknown {noun} {name}. {advice_on(name) or hint}")


def refuse_unknown(given: Iterable[str], known: Collection[str], call: str, page: str) -> None:
    for name in given:
        if name not in known:
            raise unknown(name, known, f"{call} argument", page)
