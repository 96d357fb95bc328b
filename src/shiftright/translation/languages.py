"""Which languages a checkpoint translates, and what it needs to be told."""

import re
from collections.abc import Iterable, Mapping

from shiftright.checkpoint.settings import Task
from shiftright.errors import ShiftrightError
from shiftright.text.tokenizer import Tokenizer
from shiftright.translation.codes import closest, english_name, parse, short_code

_TEXT = "\0"  # marks where the text goes in a chat prompt
# What follows a blank line is the model's comment on its translation.
_CHAT_DEFAULTS = {"do_sample": False, "max_new_tokens": 512, "stop": "\n\n"}


def translation_task(
    tasks: Mapping[str, Task], tokenizer: Tokenizer, source: str | None, target: str | None
) -> tuple[str, Task]:
    """The source language's ordinary code, and the task. A language that is plain may be None."""
    if not all(code is None or (isinstance(code, str) and code) for code in (source, target)):
        raise ShiftrightError("A language is named by its code, such as de or pt-BR.")
    if tokenizer.languages and tokenizer.kind != "Marian":
        return _by_language_tokens(tokenizer, source, target)
    if (pairs := declared_pairs(tasks)) and not tokenizer.languages:
        return _by_declared_task(pairs, source, target)
    if tokenizer.kind == "Marian":
        return _for_marian(tokenizer, source, target)
    if tokenizer.chat.source:
        return _by_chat(tokenizer, source, target)
    raise ShiftrightError(
        "This model has no translation task and no chat template. Choose another, such as "
        "google-t5/t5-small, or use generate with a prompt of your own."
    )


def declared_pairs(tasks: Mapping[str, Task]) -> dict[tuple[str, str], Task]:
    matches = {re.fullmatch(r"translation_(\w+?)_to_(\w+)", name): tasks[name] for name in tasks}
    return {(match[1], match[2]): task for match, task in matches.items() if match}


def opus_model(source: str | None, target: str | None) -> str:
    """The name that Helsinki-NLP's model for a pair has, if there is one."""
    if not source or not target:
        raise ShiftrightError("Name both languages with --from and --to, or a model with --model.")
    return f"Helsinki-NLP/opus-mt-{_opus_code(source)}-{_opus_code(target)}"


def own_code(given: str | None, offered: Iterable[str], role: str) -> str:
    """The model's own code for a language. `role` is "from" or "to"."""
    offered = list(offered)
    found = closest(given, offered) if given else offered[0] if len(offered) == 1 else None
    if found is None:
        problem = (
            f"does not translate {role} {given}"
            if given
            else f"needs the language to translate {role}"
        )
        raise ShiftrightError(f"This model {problem}. It knows {', '.join(offered)}.")
    return found


def _opus_code(given: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2,3}([-_]\w+)*", given):
        raise ShiftrightError(f"{given} is no language code. Use one such as de or pt-BR.")
    return short_code(given)


def _by_declared_task(
    pairs: Mapping[tuple[str, str], Task], source: str | None, target: str | None
) -> tuple[str, Task]:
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
    return short_code(fitting[0][0]), pairs[fitting[0]]


def _by_language_tokens(
    tokenizer: Tokenizer, source: str | None, target: str | None
) -> tuple[str, Task]:
    source = own_code(source, tokenizer.languages, "from")
    token = tokenizer.languages[own_code(target, tokenizer.languages, "to")]
    # The original mBART starts from the target's token. The others generate it first.
    option = "decoder_start_token_id" if tokenizer.kind == "MBart" else "forced_bos_token_id"
    return short_code(source), Task("", {option: token}, source_language=source)


def _for_marian(tokenizer: Tokenizer, source: str | None, target: str | None) -> tuple[str, Task]:
    sources, targets = (
        _single_languages(tokenizer.config.get(f"{s}_lang")) for s in ("source", "target")
    )
    if sources and (source or len(sources) == 1):
        source = own_code(source, sources, "from")
    prefix = ""
    if tokenizer.languages:
        prefix = f">>{own_code(target, tokenizer.languages, 'to')}<< "
    elif targets:
        own_code(target and short_code(target), map(short_code, targets), "to")
    return short_code(source or "en"), Task(prefix, {})


def _single_languages(declared: object) -> list[str]:
    """Empty if a Marian model names a group, such as ROMANCE or gmw, without its members."""
    codes = declared.split("+") if isinstance(declared, str) else []
    return codes if all(len(parse(code).code) == 2 for code in codes) else []


def _by_chat(tokenizer: Tokenizer, source: str | None, target: str | None) -> tuple[str, Task]:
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
    return short_code(source or "en"), Task(prefix, _CHAT_DEFAULTS, suffix, special_tokens=False)
