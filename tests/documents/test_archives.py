"""The zip archive around a Word or EPUB file."""

import io
import random
import zipfile
from contextlib import suppress

import pytest
from fake_translation import fake_translator
from office_files import PAGE, book, members, page, run, saved, word_document, zipped

from shiftright import ShiftrightError
from shiftright.documents import translate_file
from shiftright.documents.formats import parse_file
from shiftright.documents.formats.document import FormatContext
from shiftright.documents.translating import translate_bytes


def listing(data):
    infos = zipfile.ZipFile(io.BytesIO(data)).infolist()
    return [(info.filename, info.compress_type, info.date_time) for info in infos]


def test_all_else_stays_as_it_was():
    data = book()
    written = translate_bytes(fake_translator(), data, "epub")
    assert written == translate_bytes(fake_translator(), data, "epub") != data
    assert listing(written) == listing(data)
    assert written[30:58] == b"mimetypeapplication/epub+zip"
    assert members(written)["book/cover.png"] == members(data)["book/cover.png"]


def with_password_flag(data):
    flags = data.rindex(b"PK\x01\x02") + 8
    return data[:flags] + b"\x01" + data[flags + 1 :]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"Plain text", "not a zip archive"),
        (book()[:-100], "cut off"),
        (book().replace(b"epub+zip", b"epub+zap"), "mimetype in it is damaged"),
        (with_password_flag(book()), "password"),
        (bytes.fromhex("d0cf11e0a1b11ae1"), "password, or in Word's older"),
        (
            book(changes={"zeros": bytes(200_000)}),
            "unpacks to 20.,... bytes, and the limit is 100,000",
        ),
        (book(changes={PAGE: page("<a/>" * 5000)}), "more than 3,125 tags"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_with_its_cause(data, cause):
    with pytest.raises(ShiftrightError, match=cause):
        parse_file(data, "epub", "a.epub", FormatContext(), limit=100_000)


def test_damage_anywhere_is_refused_or_changes_no_content():
    generator, data = random.Random(0), book()
    intact = members(parse_file(data, "epub", "a.epub", FormatContext()).packed({PAGE: ""}))
    results = []
    for _ in range(600):
        damaged = bytearray(data)
        damaged[generator.randrange(len(data))] = generator.randrange(256)
        with suppress(ShiftrightError):
            parsed = parse_file(bytes(damaged), "epub", "a.epub", FormatContext())
            results.append(members(parsed.packed({PAGE: ""})))
    assert 0 < len(results) < 600
    assert all(set(result.values()) <= set(intact.values()) for result in results)


@pytest.mark.parametrize(
    ("format", "signature"),
    [("docx", "_xmlsignatures/origin.sigs"), ("epub", "META-INF/signatures.xml")],
)
def test_a_signature_gets_a_warning(tmp_path, format, signature):
    warnings = []
    translator = fake_translator().reporting_to(warnings.append)
    unsigned = book() if format == "epub" else saved(word_document(run("The oven")))
    translate_bytes(translator, unsigned, format)
    assert not warnings
    source = tmp_path / f"signed.{format}"
    source.write_bytes(zipped(members(unsigned) | {signature: b""}))
    translate_bytes(translator, source.read_bytes(), format)
    translate_file(translator, source, tmp_path / f"translated.{format}")
    assert ["digital signature" in warning for warning in warnings] == [True, True]
