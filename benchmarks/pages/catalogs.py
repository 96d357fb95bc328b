"""Check gettext catalogs with msgfmt and polib."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import polib
from results import Job, Result, short

KEPT_FIELDS = ("comment", "tcomment", "occurrences", "obsolete", "previous_msgid")
# msgfmt checks placeholders only in entries with a format flag, and never markup.
SYNTAX = re.compile(r"</?[a-z][^<>]*>|\{\w*\}|%(?:\(\w+\))?[\d.]*l*[dfsu]|https?://[^\s<]*[\w/]")
ACCESS_KEY = re.compile(r"[^_]*_[^\W_][^_]*")


def key(entry: polib.POEntry) -> tuple:
    return entry.msgctxt, entry.msgid, entry.msgid_plural


def forms(entry: polib.POEntry) -> list[str]:
    return list(entry.msgstr_plural.values()) or [entry.msgstr]


def syntax(text: str) -> list[str]:
    return sorted(SYNTAX.findall(re.sub(r"%\d+\$", "%", text)))


def compare_entry(old: polib.POEntry, new: polib.POEntry) -> Iterator[str]:
    for name in KEPT_FIELDS:
        if getattr(old, name) != getattr(new, name):
            yield f"{name} became {getattr(new, name)!r}"
    if set(old.flags) - {"fuzzy"} != set(new.flags) - {"fuzzy"}:
        yield f"flags became {new.flags}"
    if old.translated():
        if forms(old) != forms(new) or new.fuzzy:
            yield "its existing translation changed"
        return
    for form in filter(None, forms(new)):
        if syntax(form) not in (syntax(old.msgid), syntax(old.msgid_plural or old.msgid)):
            yield f"placeholders or markup differ in {short(form)!r}"
        if ACCESS_KEY.fullmatch(old.msgid) and not ACCESS_KEY.fullmatch(form):
            yield f"not one access key in {short(form)!r}"


def compare(old: polib.POFile, new: polib.POFile) -> Iterator[str]:
    if old.header != new.header:
        yield "the header's comment changed"
    if [key(entry) for entry in old] != [key(entry) for entry in new]:
        changed = {key(entry) for entry in old} ^ {key(entry) for entry in new}
        yield f"entries differ: {short(str(sorted(changed, key=str) or 'order or number'), 200)}"
        return
    for before, after in zip(old, new, strict=True):
        for fault in compare_entry(before, after):
            yield f"{short(before.msgid, 50)!r}: {fault}"


def msgfmt_errors(path: Path) -> list[str]:
    command = ["msgfmt", "-c", "--use-fuzzy", "-o", os.devnull, path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, errors="replace")
    return [f"msgfmt: {line}" for line in done.stderr.splitlines()] if done.returncode else []


def messages(catalog: polib.POFile, translated: bool) -> list[str]:
    """What a program shows, which is the English where a translation is empty."""
    shown = []
    for entry in catalog:
        if entry.obsolete:
            continue
        if translated:
            shown += forms(entry)
        if not translated or not all(forms(entry)):
            shown += [entry.msgid, entry.msgid_plural]
    return [re.sub(r"</?[a-z][^<>]*>|_", "", text) for text in shown]


def check_catalog(job: Job, name: str) -> Result:
    result = Result(name, "msgfmt and polib", msgfmt_errors(job.translated / name))
    old = polib.pofile(str(job.source / name))
    try:
        new = polib.pofile(str(job.translated / name))
    except (OSError, UnicodeError) as error:
        result.differences.append(f"polib: {error}")
        return result
    result.differences += compare(old, new)
    result.source_text, result.translated_text = messages(old, False), messages(new, True)
    return result


def check(job: Job) -> list[Result]:
    return [check_catalog(job, name) for name in job.present]
