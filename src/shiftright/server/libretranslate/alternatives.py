"""Other translations of a text: the k-th takes the k-th best beam of every sentence."""

from shiftright.translation.records import SentenceRecord
from shiftright.translation.translator import Translator


def alternatives(
    translator: Translator, texts: list[str], translations: list[str], count: int
) -> list[list[str]]:
    """Return up to `count` other translations of each text, leaving out those with warnings."""
    options = translator.request.options
    beams = options.num_beams if options.do_sample else max(options.num_beams, count + 1)
    beams += -beams % options.num_beam_groups
    ranks = count + 1 if beams == 1 else min(count + 1, beams)
    request = translator.request.with_options(
        num_beams=beams, num_return_sequences=ranks, merge_beams=False
    )
    wider = translator.decoding_with(request)
    found = [[translation] for translation in translations]
    for rank in range(ranks):
        records: list[SentenceRecord] = []
        other = wider.skipping_beams(rank).recording_to(records.append).reporting_to(lambda _: None)
        versions = list(other.translate((text, str(index)) for index, text in enumerate(texts)))
        warned_of = {record.place.name for record in records if record.warnings}
        for index, (known, version) in enumerate(zip(found, versions, strict=True)):
            if version not in known and str(index) not in warned_of:
                known.append(version)
    return [known[1 : count + 1] for known in found]
