"""The strategy that a request's options ask for."""

from collections.abc import Callable, Sequence

from shiftright.decoding.beam import Beams, beam_search
from shiftright.decoding.beam_groups import AlternativeBeams, DiverseBeams
from shiftright.decoding.callbacks import with_whole_rows
from shiftright.decoding.dense_beams import SampledBeams
from shiftright.decoding.likeliest import with_likeliest
from shiftright.decoding.merging import MergingBeams
from shiftright.decoding.phrases import PhraseBeams, incomplete_width
from shiftright.decoding.sample import sample
from shiftright.decoding.space import SearchSpace
from shiftright.decoding.strategy import Search
from shiftright.options import Options

# Sees a strategy's own queries and its beams, and passes them on.
Watch = Callable[[Search, SearchSpace, Sequence[Beams]], Search]


def new_search(
    space: SearchSpace, vocabulary: int, seed: int, watch: Watch | None = None
) -> Search:
    groups = _groups(space, vocabulary, seed)
    search = beam_search(space, groups) if groups else sample(space, seed)
    search = watch(search, space, groups) if watch else search
    if space.options.top_logprobs:
        search = with_likeliest(search, space.options.top_logprobs)
    if space.options.logits_callback:
        search = with_whole_rows(search, vocabulary, space.pick)
    return search


def rows_per_step(options: Options) -> int:
    if options.return_alternatives:
        return options.num_beams * options.num_return_sequences
    if options.force_words or options.force_words_ids:
        return options.num_beams + incomplete_width(options.num_beams)
    return max(options.num_beams, options.num_return_sequences)


def _groups(space: SearchSpace, vocabulary: int, seed: int) -> list[Beams]:
    """Return the beam groups that the options ask for: none for greedy decoding and sampling."""
    options = space.options
    groups: list[Beams] = []
    if options.return_alternatives:
        ranks = range(options.num_return_sequences)
        groups += [AlternativeBeams(space, options.num_beams, rank) for rank in ranks]
    elif options.num_beams == 1:
        return []
    elif space.phrases:
        groups.append(PhraseBeams(space, vocabulary))
    elif options.do_sample:
        groups.append(SampledBeams(space, vocabulary, seed))
    elif options.num_beam_groups > 1:
        width = options.num_beams // options.num_beam_groups
        diverse: list[DiverseBeams] = []
        for _ in range(options.num_beam_groups):
            diverse.append(DiverseBeams(space, width, diverse))
        groups += diverse
    elif space.merges_beams and not space.constraints.stops:
        groups.append(MergingBeams(space, options.num_beams))
    return groups or [Beams(space, options.num_beams)]
