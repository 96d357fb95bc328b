"""Where tags land, and which variables and names the model may not change."""

import io

import docx
import pytest
from fake_translation import TO_GERMAN, FakeRequest, fake_translator, shifted
from office_files import run, saved, word_document
from published import T5, published

from shiftright import documents
from shiftright.translation.markup.matching import UnusableTranslation, check_variables
from shiftright.translation.markup.tags import TagPlacer
from shiftright.translation.markup.variables import variables_of
from shiftright.translation.passages import Mark, Role, joined
from shiftright.translation.translator import Translator


def translate(text, function=shifted, format="text", memory=None, **keywords):
    """Return the translation and the first text that the model read."""
    model = FakeRequest(function)
    translator = Translator.of(model, TO_GERMAN, **keywords).remembering(memory or {})
    return documents.translate_text(translator, text, format), next(iter(model.submitted), None)


@pytest.mark.parametrize(
    ("translation", "likely", "expected"),
    [
        ("Ihre E-Mail-Adresse fehlt", "Mail", "Ihre [E-Mail-Adresse] fehlt"),
        ("Voici l'adresse perdue", "adresse", "Voici l'[adresse] perdue"),
        ("Perdu aujourd'hui", "hui", "Perdu [aujourd'hui]"),
        ("Now it doesn't work", "doesn", "Now it [doesn't] work"),
    ],
)
def test_a_tag_encloses_whole_words(translation, likely, expected):
    tags = [(4, Mark("[", Role.OPEN)), (11, Mark("]", Role.CLOSE))]
    weights = [0.0] * len(translation)
    weights[translation.index(likely)] = 9.0
    placer = TagPlacer("The xxxxxxx is lost", tags, translation)
    assert joined(placer.placed({(4, 11): weights})) == expected


@pytest.mark.parametrize(
    ("text", "output", "expected"),
    [
        ("<b>help</b> <i>desk</i>", "Hilfe-Schalter", "<b>Hilfe</b>-<i>Schalter</i>"),
        ("<b>W</b>inter came.", "Der Winter kam.", "<b>D</b>er Winter kam."),
        ('<b>"W</b>inter came."', '"Der Winter kam."', '<b>"D</b>er Winter kam."'),
        ("<b>T</b>hen {name} came.", "QZX kam dann.", "<b>{name}</b> kam dann."),
        ("on the 3<sup>rd</sup> floor", "im 3. Stock", "im 3. Stock"),
        ("on the 3<sup>rd</sup> floor", "im dritten Stock, Nr. 3", "im dritten Stock, Nr. 3"),
        ("on the 3<sup>rd</sup> floor", "au 3e étage", "au 3<sup>e</sup> étage"),
        ("the {n}<sup>th</sup> day", "le 17e jour", "le {n}<sup>e</sup> jour"),
        ("the 2<sup>nd</sup> or 2<sup>nd</sup>", "2e ou 2e", "2<sup>e</sup> ou 2<sup>e</sup>"),
        ("about 2<sup>n</sup> steps", "etwa QZX Schritte", "etwa 2<sup>n</sup> Schritte"),
    ],
)
def test_tags_within_words(text, output, expected):
    assert translate(text, lambda _: output)[0] == expected


def test_a_person_may_leave_out_an_ordinals_superscript():
    source = "on the 3<sup>rd</sup> floor"
    check_variables(source, "im 3. Stock")
    assert translate(f"<p>{source}</p>", format="html", memory={source: "im 3. Stock"}) == (
        "<p>im 3. Stock</p>",
        None,
    )
    with pytest.raises(UnusableTranslation, match="lacks <sup>"):
        check_variables("3 m<sup>2</sup>", "3 m2")


@pytest.mark.parametrize(
    ("output", "runs"),
    [
        ("im 3. Stock", [("im 3. Stock", None)]),
        ("au 3e étage", [("au 3", None), ("e", True), (" étage", None)]),
    ],
)
def test_an_ordinal_in_word(tmp_path, output, runs):
    raised = run("rd", '<w:vertAlign w:val="superscript"/>')
    source, target = tmp_path / "en.docx", tmp_path / "de.docx"
    source.write_bytes(saved(word_document(run("on the 3") + raised + run(" floor"))))
    documents.translate_file(fake_translator(lambda _: output, TO_GERMAN), source, target)
    (paragraph,) = docx.Document(io.BytesIO(target.read_bytes())).paragraphs
    assert [(one.text, one.font.superscript) for one in paragraph.runs] == runs


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Please %(link)slog in%(end_link)s now", "Please log in now"),
        ("Open {0}a new account{1} or {2}leave{3}.", "Open a new account or leave."),
        ("Please {0}ask {user} first{1} now", "Please ask QZX first now"),
        ("Please %slog in%s now", "Please log in now"),
        ("Dear %s, please %slog in%s now", "Dear QZX, please KVX log in JWX now"),
        ("From {start_date} to {end_date}", "From QZX to KVX"),
        ("Size {w}x{h} or {s}px in v{x}", "Size QZX or KVX in JWX"),
        ("在{folder}里有{name}", "在QZX里有KVX"),
    ],
)
def test_variables_that_enclose_words_are_tags(text, read):
    translation, first = translate(text, lambda source: shifted(source).replace("在", "于"))
    assert first == read
    assert variables_of(translation) == variables_of(text)


@pytest.mark.parametrize(
    "name",
    [
        "TooManyRequests",
        "SSLError",
        "parseURL",
        "getX",
        "%#@files@",
        "%1$#@files@",
        "$(gear)",
        "List[Response]",
        "dict[str, list[int]]",
        "$(sync~spin)",
        "[[name]]",
        "$1",
        ".env",
        ".env.local",
    ],
)
def test_a_programs_name_stays(name):
    assert translate(f"We saw {name} there.")[0] == f"Wf tbx {name} uifsf."


@pytest.mark.parametrize("text", ["an iPhone, PhD or URLs", "only $15, $1.50 or $2 million"])
def test_words_and_prices_are_translated(text):
    assert translate(text) == (shifted(text), text)


def test_the_model_reads_a_name_and_a_glossary_overrules_it():
    assert translate("Ask GitHub now")[1] == "Ask GitHub now"
    assert translate("Ask GitHub now", glossary={"GitHub": "Forge"})[0] == "Atl Forge opx"


def test_a_wrapped_message_keeps_its_last_space():
    source = r"This long line was wrapped by hand, and\nit goes on here. Your name: "
    catalog, _ = translate(f'msgid "{source}"\nmsgstr ""\n', format="po")
    assert catalog.endswith(': "\n')


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "language", "part"),
    [
        ("Put the key in .env and restart.", "de", " .env "),
        ("Edit the .NET settings.", "de", " .NET"),
        ("You can <a>change your email address</a>.", "de", "<a>Ihre E-Mail-Adresse"),
        ("The <b>user</b> has no access to the application.", "fr", "L'<b>utilisateur</b> "),
        ("Please {0}log in{1} to continue.", "de", "{0}loggen Sie sich ein{1},"),
        ("<b>W</b>inter came early.", "de", "<b>D</b>er Winter"),
        ("We are on the 3<sup>rd</sup> floor.", "de", "im 3. Stock"),
        ("An SSLError means that the certificate is bad.", "fr", "SSLError"),
        ("Replace $1 with the name of the file.", "fr", " $1 "),
    ],
)
def test_with_a_published_model(text, language, part):
    assert part in published(T5, precision="int8").translate(text, "en", language)
