"""Which source word each generated word came from, by cross-attention."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

import numpy as np
import regex
from numpy.typing import NDArray

from shiftright.backends.cpu.backend import taps_of
from shiftright.backends.cpu.taps import attention_weights
from shiftright.engine.jobs import Generation
from shiftright.errors import ShiftrightError
from shiftright.explain.labels import spelled
from shiftright.generation.request import Request, results_of
from shiftright.results import Alignment, Result
from shiftright.tokenization.scripts import LETTER
from shiftright.transformer.ops import Backend, Source, source_fingerprint
from shiftright.translation.passages import Range

_WORD = regex.compile(rf"{LETTER}+|(?=\S)\X")  # in an unspaced script, a character counts as one


def generate_aligned(
    backend: Backend, jobs: Sequence[tuple[Request, Generation]], texts: Sequence[str]
) -> list[Result]:
    """Run the texts' jobs, and fill in the alignments of each result and alternative."""
    taps_of(backend)
    if not all(job.source for _, job in jobs):
        raise ShiftrightError(
            "Alignments come from cross-attention, which this model lacks. Use an encoder-decoder."
        )
    results = results_of(jobs)
    for (request, job), text, best in zip(jobs, texts, results, strict=True):
        for result in best, *best.alternatives:
            result.alignments.extend(align(backend, request, job.source, job.prompt, text, result))
    return results


def align(
    backend: Backend,
    request: Request,
    source_ids: Source,
    prompt: Sequence[int],
    text: str,
    result: Result,
) -> list[Alignment]:
    """Align each word of the result with a word of `text`, the encoder's input."""
    if not source_ids:
        return []
    taps, tokenizer = taps_of(backend), request.tokenizer
    source_spans, source_words = _words(
        spelled(tokenizer, source_fingerprint(source_ids), False), text, request.task.prefix
    )
    target_spans, target_words = _words(spelled(tokenizer, result.token_ids, True), result.text)
    if not source_spans or not target_spans:
        return []

    decoder_input = [*prompt, *result.token_ids[:-1]]
    upper_half = range(taps.depth // 2, taps.depth)
    tapped = taps.layers(source_ids, decoder_input, upper_half, request.paused)
    attention = sum(
        attention_weights(tap, range(tap.site.spec.heads)).mean(axis=0)
        for tap in (layer.cross_attention for layer in tapped)
        if tap
    )
    by_token = np.asarray(attention)[-len(result.token_ids) :]
    by_word = target_words.T @ by_token @ source_words  # [target words, source words]
    # Heads with nothing to fetch rest on punctuation, so only punctuation may align with it.
    is_word = np.array([text[start].isalnum() for start, _ in source_spans])
    links = []
    for target, weights in zip(target_spans, by_word, strict=True):
        word = result.text[slice(*target)]
        eligible = weights * is_word if word[0].isalnum() else weights
        if eligible.any():
            source, weight = source_spans[eligible.argmax()], float(eligible.max() / weights.sum())
            links.append(Alignment(text[slice(*source)], word, source, target, weight))
    return links


def in_whole_texts(
    pieces: Sequence[tuple[str, str, list[Alignment]]], source: str, target: str
) -> list[Alignment]:
    """Move each piece's alignments to their offsets in the whole source and target.

    A word that a whole text lacks, such as a placeholder, loses its alignment.
    """
    source_spans = _spans_in_whole([read for read, _, _ in pieces], source)
    target_spans = _spans_in_whole([written for _, written, _ in pieces], target)
    moved = []
    for index, (_, _, links) in enumerate(pieces):
        for link in links:
            start = source_spans.get((index, link.source_span))
            end = target_spans.get((index, link.target_span))
            if start and end:
                words = source[slice(*start)], target[slice(*end)]
                moved.append(Alignment(*words, start, end, link.weight))
    return moved


def _spans_in_whole(pieces: Sequence[str], whole: str) -> dict[tuple[int, Range], Range]:
    """Map each (piece index, word span) to that word's span in `whole`, ignoring case."""
    own = [(index, word) for index, piece in enumerate(pieces) for word in _WORD.finditer(piece)]
    theirs = list(_WORD.finditer(whole))
    spellings = [word[0].casefold() for _, word in own], [word[0].casefold() for word in theirs]
    return {
        (index, word.span()): same.span()
        for a, b, size in SequenceMatcher(None, *spellings, autojunk=False).get_matching_blocks()
        for (index, word), same in zip(own[a : a + size], theirs[b : b + size], strict=True)
    }


def _words(
    spelled_runs: Iterable[tuple[range, str]], text: str, prefix: str = ""
) -> tuple[list[Range], NDArray[np.float32]]:
    """Return the text's words, and [tokens, words] with 1 where a token spells part of a word."""
    spans = [match.span() for match in _WORD.finditer(text)]
    word_at = {len(prefix) + at: word for word, span in enumerate(spans) for at in range(*span)}
    runs = list(spelled_runs)
    run_at = [run for run, piece in runs for _ in piece]
    spelling = "".join(piece for _, piece in runs)
    # Tokenising may change a text: it drops unknown characters, and merges spaces.
    matcher = SequenceMatcher(None, spelling, prefix + text, autojunk=False)
    membership = np.zeros((runs[-1][0].stop, len(spans)), np.float32)
    for spelled_at, text_at, size in matcher.get_matching_blocks():
        for offset in range(size):
            if (word := word_at.get(text_at + offset)) is not None:
                membership[run_at[spelled_at + offset], word] = 1
    return spans, membership
