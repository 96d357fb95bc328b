"""Updates a catalog by its keys. The translations that are there stay, unless they are stale."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from shiftright.documents.formats import BILINGUAL, catalogs, parse
from shiftright.documents.translating import Progress
from shiftright.documents.updates.drafting import Drafter
from shiftright.documents.updates.drafts import Draft, Message, Sentence
from shiftright.documents.updates.outcomes import (
    Dropped,
    Earlier,
    File,
    Standing,
    Updated,
    replacing_a_correction,
)
from shiftright.documents.updates.precedence import letters_of
from shiftright.errors import ShiftrightError
from shiftright.files.reading import decode
from shiftright.generation.fingerprint import digest
from shiftright.translation.passages import joined
from shiftright.translation.translator import Translator

_LOOK_AHEAD = 200  # messages without a sentence, between two that have some


def standing(file: File, draft: Draft, content: bytes) -> Standing:
    return _standing(draft, _translations(file, _text(file, content)))


def update(
    file: File,
    translator: Translator,
    source: str,
    earlier: Earlier | None,
    progress: Progress | None = None,
) -> Updated:
    """Raises ShiftrightError if the file that is there cannot be read or filled."""
    about = file.format, file.name, file.context
    # A file that is all the model's is written anew, which also follows the source's comments.
    existing = _text(file, earlier.content) if earlier and not earlier.is_pure else ""
    existing = "" if existing == source or not existing.strip() else existing
    old = (earlier and existing and earlier.draft) or Draft(())
    messages, constants = catalogs.messages(source, *about), catalogs.constants(source, *about)
    values, present = constants | messages, _translations(file, existing)
    outdated = {k for k, was in old.messages.items() if values.get(k, was.source) != was.source}
    given = _translations(file, source) if file.format in BILINGUAL else {}
    outdated |= {
        k
        for k, text in given.items()
        if k in old.messages and text not in (old.messages[k].given, present.get(k))
    }
    deleted = old.messages.keys() - values.keys()
    displaced = {
        key: Dropped(was.source, present[key], is_correction=bool(was.source))
        for key, was in old.messages.items()
        if (key in outdated or key in deleted) and _is_by_hand(was, present.get(key))
    }
    # These follow their source to another key, as when a list gains an item.
    by_hand = [Sentence("", None, one.source, one.text) for one in displaced.values() if one.source]
    reusable = _unanimous(earlier.reusable if earlier else ())
    drafter = Drafter(translator, file.name, [*reusable, *_unanimous(by_hand)])
    context = replace(file.context, remembers=drafter.translator.remembers)
    document = catalogs.filled(source, existing, file.format, file.name, context, outdated, deleted)
    text, _ = drafter.write(document, progress=progress)
    final = _translations(file, text)
    filled = {
        k: t for k, t in final.items() if k in messages and (k in outdated or k not in present)
    }
    made = _by_key(drafter.sentences, filled)
    carried = {(messages[key], letters_of(text)) for key, text in filled.items()}
    dropped = {k: d for k, d in displaced.items() if (d.source, letters_of(d.text)) not in carried}

    lines = _lines(file, source, messages) if len(made) < len(messages) else {}
    sentences: list[Sentence] = []
    drafted = {key: Message(value, None) for key, value in constants.items()}
    for key, message in messages.items():
        was, first = old.messages.get(key), len(sentences)
        if own := made.get(key):
            translation = None if all(one.is_by_hand for one in own) else final[key]
            if key in dropped:
                own[0] = replacing_a_correction(own[0], dropped[key].text)
        elif key in filled and filled[key] == message:  # it has no words, as in {day}/{month}
            translation, own = message, []
        elif was and (was.sentences or was.translation) and key not in filled:
            translation, own = was.translation, [old.sentences[n] for n in was.sentences]
            own = [one._replace(line=lines.get(key, one.line)) for one in own]
        else:
            translation, own = None, [Sentence("", lines.get(key), message, final.get(key, ""))]
        sentences += own
        numbers = tuple(range(first, len(sentences)))
        drafted[key] = Message(message, translation, numbers, given.get(key, ""))
    draft = Draft(sentences, messages=drafted)
    content = earlier.content if earlier and text == existing else text.encode()
    now = _standing(draft, final)._replace(is_edited=bool(existing))
    return Updated(content, draft, now, list(dropped.values()))


def draft_of_copy(file: File, content: bytes, source: str) -> Draft:
    """For a catalog that a job copied: a message that still has the source's words is stale."""
    present = _translations(file, _text(file, content))
    messages = catalogs.messages(source, file.format, file.name, file.context)
    return Draft(
        (), messages={k: Message("", m) for k, m in messages.items() if present.get(k) == m}
    )


def key_digests(draft: Draft) -> dict[str, str]:
    """Enough to tell which keys have changed or gone, on a machine that lacks the draft."""
    return {_short(key): _short(key, one.source) for key, one in draft.messages.items()}


def draft_of_digests(file: File, content: bytes, source: str, digests: Mapping[str, str]) -> Draft:
    """Any translation may be a person's, so each counts as one."""
    about = file.format, file.name, file.context
    values = catalogs.constants(source, *about) | catalogs.messages(source, *about)
    present, drafted = _translations(file, _text(file, content)), {}
    for key in values.keys() | present.keys():
        if (was := digests.get(_short(key))) and was != _short(key, values.get(key)):
            drafted[key] = Message("", None, (0,) if key in present else ())
    return Draft([Sentence("", None, "", "")], messages=dict(sorted(drafted.items())))


def _short(*values: str | None) -> str:
    return digest(*values)[:12]


def _is_by_hand(message: Message, translation: str | None) -> bool:
    is_constant = not message.sentences and message.translation is None
    return not is_constant and translation not in (None, "", message.translation, message.given)


def _standing(draft: Draft, translations: Mapping[str, str]) -> Standing:
    sentences, corrections = [], {}
    for key, message in draft.messages.items():
        own, text = [draft.sentences[number] for number in message.sentences], translations.get(key)
        if text and _is_by_hand(message, text):
            sentences.append(Sentence("", own[0].line if own else None, message.source, text))
            if message.translation or text != own[0].translation:
                corrections[message.source] = text
        elif text:
            sentences += own
    return Standing(sentences, corrections, bool(corrections))


def _text(file: File, content: bytes) -> str:
    try:
        return decode(content, f"the translation of {file.name}")
    except ShiftrightError as error:  # --encoding is the source's
        raise ShiftrightError(f"{str(error).rpartition('. If ')[0]}. Save it as UTF-8.") from None


def _translations(file: File, text: str) -> dict[str, str]:
    return catalogs.translations(text, file.format, f"the translation of {file.name}", file.context)


def _unanimous(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Two plural forms may have one source, and a memory would give them one translation."""
    first: dict[str, str] = {}
    split = {
        s.source for s in sentences if first.setdefault(s.source, s.translation) != s.translation
    }
    return [sentence for sentence in sentences if sentence.source not in split]


def _by_key(sentences: Iterable[Sentence], filled: Mapping[str, str]) -> dict[str, list[Sentence]]:
    """Both are in the file's order, so each sentence is in the next message that has its words."""
    keys, texts = list(filled), [letters_of(text) for text in filled.values()]
    found: defaultdict[str, list[Sentence]] = defaultdict(list)
    current = 0
    for sentence in sentences if keys else ():
        letters, ahead = letters_of(sentence.translation), range(current, len(keys))[:_LOOK_AHEAD]
        current = next((index for index in ahead if letters in texts[index]), current)
        texts[current] = texts[current].replace(letters, "", 1)
        found[keys[current]].append(sentence)
    return found


def _lines(file: File, source: str, messages: Mapping[str, str]) -> dict[str, int]:
    """Where each message now is in the source."""
    lines: defaultdict[str, deque[int]] = defaultdict(deque)
    for slot in parse(source, file.format, file.name, file.context).slots:
        for passage in slot.passages:
            lines[letters_of(joined(passage))].append(slot.line)
    return {
        k: own.popleft() for k, message in messages.items() if (own := lines[letters_of(message)])
    }
