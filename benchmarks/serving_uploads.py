"""Small documents and recordings for the soak, made on the spot."""

import html
import io
import json
import wave
import zipfile

import numpy as np

RATE = 16_000
OFFICE = "http://schemas.openxmlformats.org"
WORD_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"


def document(text, chance):
    """A file's name and content, in one of eight formats."""
    escaped, quoted = html.escape(text), json.dumps(text, ensure_ascii=False)
    files = {
        "a.txt": text,
        "a.md": f"# Notes\n\n- **{text}**\n",
        "a.html": f"<p>{escaped}</p>",
        "a.srt": f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n",
        "a.po": f'msgid {quoted}\nmsgstr ""\n',
        "a.json": f'{{"title": {quoted}}}',
        "a.yml": f"title: {quoted}\n",
    }
    name = chance.choice([*files, "a.docx"])
    return name, files[name].encode() if name in files else word_file(escaped)


def word_file(text):
    members = {
        "[Content_Types].xml": f'<Types xmlns="{OFFICE}/package/2006/content-types">'
        f'<Override PartName="/word/document.xml" ContentType="{WORD_TYPE}"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{OFFICE}/package/2006/relationships">'
        f'<Relationship Id="r1" Type="{OFFICE}/officeDocument/2006/relationships/officeDocument" '
        'Target="word/document.xml"/></Relationships>',
        "word/document.xml": f'<w:document xmlns:w="{OFFICE}/wordprocessingml/2006/main">'
        f"<w:body><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body></w:document>",
    }
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def recording(chance):
    """A second of buzzing at a voice's pitch. Each differs, so that none comes from the cache."""
    seconds = np.arange(RATE) / RATE
    sawtooth = seconds * chance.uniform(100, 200) % 1 - 0.5
    samples = 20_000 * sawtooth * np.sin(3 * np.pi * seconds) ** 2
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())
    return buffer.getvalue()
