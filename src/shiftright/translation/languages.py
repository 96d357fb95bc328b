"""Which languages a checkpoint translates, and what it needs to be told."""

import re
from collections.abc import Iterable, Mapping

from shiftright.checkpoint.settings import Settings, Task
from shiftright.errors import ShiftrightError
from shiftright.text.tokenizer import Tokenizer
from shiftright.translation.codes import Pair, closest, english_name, is_same_language, parse

_TEXT = "\0"  # marks where the text goes in a chat prompt
# What follows a blank line is the model's comment on its translation.
_CHAT_DEFAULTS = {"do_sample": False, "max_new_tokens": 512, "stop": "\n\n"}


def translation_task(
    settings: Settings, tokenizer: Tokenizer, source: str | None, target: str | None
) -> tuple[Pair, Task]:
    """The languages and the task. A language that is plain may be None."""
    if not all(code is None or (isinstance(code, str) and code) for code in (source, target)):
        raise ShiftrightError("A language is named by its code, such as de or pt-BR.")
    if tokenizer.languages and tokenizer.kind != "Marian":
        return _by_language_tokens(settings, tokenizer, source, target)
    if (pairs := declared_pairs(settings.tasks)) and not tokenizer.languages:
        return _by_declared_task(pairs, source, target)
    if tokenizer.kind == "Marian":
        return _for_marian(settings, tokenizer, source, target)
    if tokenizer.chat.source:
        return _by_chat(tokenizer, source, target)
    raise ShiftrightError(
        "This model has no translation task and no chat template. Choose another, such as "
        "google-t5/t5-small, or use generate with a prompt of your own."
    )


def declared_pairs(tasks: Mapping[str, Task]) -> dict[tuple[str, str], Task]:
    matches = {re.fullmatch(r"translation_(\w+?)_to_(\w+)", name): tasks[name] for name in tasks}
    return {(match[1], match[2]): task for match, task in matches.items() if match}


def target_languages(settings: Settings, tokenizer: Tokenizer) -> list[str]:
    """The model's own codes for the languages that it has a token for, and can write."""
    codes = list(tokenizer.languages)
    if tokenizer.kind == "MBart50" and "en_XX" in codes:  # many-to-one has every language's token
        is_fixed = settings.defaults.get("forced_bos_token_id") == tokenizer.languages["en_XX"]
        return ["en_XX"] if is_fixed else codes
    if tokenizer.kind == "Marian":  # a model of one pair may have those two tokens by accident
        pair = [_single_languages(tokenizer.config.get(f"{s}_lang")) for s in ("source", "target")]
        is_one_pair = all(len(side) == 1 for side in pair) and pair[0] != pair[1]
        return (
            []
            if is_one_pair and set(codes) <= {*pair[0], *pair[1]} and pair[0][0] in codes
            else codes
        )
    return codes


def own_code(given: str | None, offered: Iterable[str], role: str) -> str:
    """The model's own code for a language. `role` is "from" or "to"."""
    offered = list(offered)
    found = closest(given, offered) if given else offered[0] if len(offered) == 1 else None
    if found is None and given and role == "from":
        # A model that names no script has read the language in whichever its data had.
        bare = (code for code in offered if code.isalpha())
        found = next((code for code in bare if parse(code).code == parse(given).code), None)
    if found is None:
        problem = (
            f"does not translate {role} {given}"
            if given
            else f"needs the language to translate {role}"
        )
        raise ShiftrightError(f"This model {problem}. It knows {', '.join(offered)}.")
    return found


def _by_declared_task(
    pairs: Mapping[tuple[str, str], Task], source: str | None, target: str | None
) -> tuple[Pair, Task]:
    fitting = list(pairs)
    for side, given in enumerate([source, target]):
        if given:
            code = closest(given, {pair[side] for pair in fitting})
            fitting = [pair for pair in fitting if pair[side] == code]
    if len(fitting) != 1:
        named = [("from", source), ("to", target)]
        asked = " ".join(f"{word} {code}" for word, code in named if code)
        problem = "Name the languages." if fitting else f"This model does not translate {asked}."
        offered = ", ".join(f"{pair[0]} to {pair[1]}" for pair in pairs)
        raise ShiftrightError(f"{problem} It translates {offered}.")
    return Pair(source or fitting[0][0], target or fitting[0][1]), pairs[fitting[0]]


def _by_language_tokens(
    settings: Settings, tokenizer: Tokenizer, source: str | None, target: str | None
) -> tuple[Pair, Task]:
    own_source = own_code(source, tokenizer.languages, "from")
    own_target = own_code(target, target_languages(settings, tokenizer), "to")
    if own_source == own_target and source and target and not is_same_language(source, target):
        raise ShiftrightError(f"This model does not tell {source} from {target}. Choose another.")
    # The original mBART starts from the target's token. The others generate it first.
    option = "decoder_start_token_id" if tokenizer.kind == "MBart" else "forced_bos_token_id"
    task = Task("", {option: tokenizer.languages[own_target]}, source_language=own_source)
    return Pair(source or own_source, target or own_target), task


def _for_marian(
    settings: Settings, tokenizer: Tokenizer, source: str | None, target: str | None
) -> tuple[Pair, Task]:
    sources, targets = (
        _single_languages(tokenizer.config.get(f"{s}_lang")) for s in ("source", "target")
    )
    if sources and (source or len(sources) == 1):
        source = own_code(source, sources, "from")
    prefix, own_target = "", None
    if tokens := target_languages(settings, tokenizer):
        own_target = own_code(target, tokens, "to")
        prefix = f">>{own_target}<< "
    elif targets:
        own_target = own_code(target, targets, "to")
    return Pair(source, target or own_target), Task(prefix, {})


def _single_languages(declared: object) -> list[str]:
    """Empty if a Marian model names a group, such as ROMANCE or gmw, without its members."""
    codes = declared.split("+") if isinstance(declared, str) else []
    return codes if all(len(parse(code).code) == 2 for code in codes) else []


def _by_chat(tokenizer: Tokenizer, source: str | None, target: str | None) -> tuple[Pair, Task]:
    if target is None:
        raise ShiftrightError("Name the language to translate to.")
    names = {code: english_name(code) for code in (source, target) if code}
    for code, name in names.items():
        if name is None:
            raise ShiftrightError(f"{code} is no known language code. Use one such as de or pt-BR.")
    origin = f" from {names[source]}" if source else ""
    request = (
        f"Translate this text{origin} to {names[target]}. Reply with the translation only.\n\n"
    )
    prompt = tokenizer.chat.render(
        [{"role": "user", "content": request + _TEXT}], {"enable_thinking": False}
    )
    prefix, _, suffix = prompt.partition(_TEXT)
    return Pair(source, target), Task(prefix, _CHAT_DEFAULTS, suffix, special_tokens=False)
