"""The strategy that a request's options ask for."""

from collections.abc import Callable, Sequence

from shiftright.options import Options
from shiftright.search.beam import Beams, beam_search
from shiftright.search.beam_groups import AlternativeBeams, DiverseBeams
from shiftright.search.dense_beams import SampledBeams
from shiftright.search.in_python import in_python
from shiftright.search.rules import Rules
from shiftright.search.sample import sample
from shiftright.search.strategy import Search
from shiftright.search.terms import TermBeams, incomplete_width

# Sees a strategy's own queries and its beams, and passes them on.
Watch = Callable[[Search, Rules, Sequence[Beams]], Search]


def new_search(rules: Rules, vocabulary: int, seed: int, watch: Watch | None = None) -> Search:
    groups = _groups(rules, vocabulary, seed)
    search = beam_search(rules, groups) if groups else sample(rules, seed)
    search = watch(search, rules, groups) if watch else search
    return (
        in_python(search, vocabulary, rules.options.top_logprobs) if rules.needs_python else search
    )


def rows_per_step(options: Options) -> int:
    if options.return_alternatives:
        return options.num_beams * options.num_return_sequences
    if options.force_words or options.force_words_ids:
        return options.num_beams + incomplete_width(options.num_beams)
    return max(options.num_beams, options.num_return_sequences)


def _groups(rules: Rules, vocabulary: int, seed: int) -> list[Beams]:
    """Empty for greedy decoding and sampling."""
    options = rules.options
    groups: list[Beams] = []
    if options.return_alternatives:
        ranks = range(options.num_return_sequences)
        groups += [AlternativeBeams(rules, options.num_beams, rank) for rank in ranks]
    elif options.num_beams == 1:
        return []
    elif rules.terms:
        groups.append(TermBeams(rules, vocabulary))
    elif options.do_sample:
        groups.append(SampledBeams(rules, vocabulary, seed))
    elif options.num_beam_groups > 1:
        width = options.num_beams // options.num_beam_groups
        diverse: list[DiverseBeams] = []
        for _ in range(options.num_beam_groups):
            diverse.append(DiverseBeams(rules, width, diverse))
        groups += diverse
    return groups or [Beams(rules, options.num_beams)]
