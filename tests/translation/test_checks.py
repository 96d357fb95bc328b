"""Stages 4 and 5: which outputs fail, and what is tried next."""

import math

import pytest
from fake_translation import TO_GERMAN, FakeRequest, shifted

from shiftright.translation.checks import TranslationFault, find_fault
from shiftright.translation.numerals import lost_numbers
from shiftright.translation.records import Place
from shiftright.translation.translator import Translator

BUS, BREAKFAST = "The bus was late.", "Das Frühstück war gut."


def record_of(text, function, **keywords):
    model, records = FakeRequest(function, **keywords), []
    translator = Translator.of(model, TO_GERMAN).recording_to(records.append)
    (translation,) = translator.reporting_to(lambda _: None).translate([(text, "The input")])
    assert [record.translation for record in records] == [translation]
    return records[0]


def inventing(outputs):
    """A model that praises the breakfast, whatever the source, unless it has a translation."""
    return {
        "function": lambda source: (outputs.get(source, BREAKFAST), -1.0),
        "scorer": lambda source, output: -1.1 if output == BREAKFAST else -6.0,
    }


@pytest.mark.parametrize(
    ("source", "translation", "languages"),
    [
        ("1,000.50 and 3.5", "3,5 und 1.000,50", "en de"),
        ("375,000 on 03/05/2019", "375 000 le 5/3/2019", "en fr"),
        ("at 4 p.m. or 10.30", "um 16 Uhr oder 10:30", "en de"),
        ("at 10:30 or 9.00, 5 and 5", "à 10h30 ou 9h, 5 chacun", "en fr"),
        ("1.5 million on March 3", "3月3日有150万", "en zh"),
        ("有1万2000人", "12,000 people", "zh en"),
        ("20,000 people", "20 mil personas", "en es"),
        ("100,000 in 2019", "२०१९ में 1,00,000", "en hi"),
        ("2.5 of 140", "۲٫۵ از ۱۴۰", "en fa"),
    ],
)
def test_a_number_may_be_written_as_its_language_does(source, translation, languages):
    assert lost_numbers(source, translation, languages.split()) == []


@pytest.mark.parametrize(
    ("source", "translation", "lost"),
    [
        ("100 kg", "1000 kg", "100"),
        ("3.5 kg", "35 kg", "3.5"),
        ("$375,000", "375 $", "375,000"),
        ("Step 3 of 9", "Schritt von 9", "3"),
        ("5 cats", "5.000 Katzen", "5"),
        ("0.5 mg", "5 mg", "0.5"),
        ("0.05 mg", "0,5 mg", "0.05"),
        ("1.5 mg", "5,1 mg", "1.5"),
        ("5mg", "50mg", "5"),
        ("5 milligrams", "50 Milligramm", "5"),
        ("8GB", "3GB", "8"),
        ("2 pills", "14 Pillen", "2"),
        ("at -5 degrees", "bei 5 Grad", "-5"),
    ],
)
def test_a_changed_or_dropped_number_is_found(source, translation, lost):
    assert [source[a:b] for a, b in lost_numbers(source, translation, ["en", "de"])] == [lost]


def test_lengths_are_compared_fairly_between_scripts():
    english = "The ferry was taken out of service on Monday, after engineers had found a crack."
    for other in (
        "工程师发现裂缝后，渡轮于周一停运。",
        "इंजीनियरों को दरार मिलने के बाद सोमवार को नौका बंद कर दी गई।",
    ):
        assert find_fault(english, other) is find_fault(other, english) is None
    assert find_fault(english, "渡轮。") == "is too short"


@pytest.mark.parametrize(
    ("read", "written"),
    [
        (f'"{BUS}"', "„Der Bus kam spät“."),
        (f"- {BUS}", "– Der Bus kam spät."),
        (BUS[:-1], "Der Bus kam spät"),
    ],
)
def test_an_invention_is_cured_by_a_frame_which_then_goes(read, written):
    record = record_of(BUS, **inventing({read: written}))
    assert (record.translation, record.warnings) == ("Der Bus kam spät.", ())
    assert record.confidence == pytest.approx(math.exp(-1))


def test_a_retry_keeps_all_of_its_beams_and_is_stored_apart_from_a_first_attempt():
    class Merging(FakeRequest):
        merges_beams = True

        def generation(self, sentence, label):
            searches.append((sentence, self.options.merge_beams))
            return super().generation(sentence, label)

    searches, quoted = [], f'"{BUS}"'
    translator = Translator.of(Merging(**inventing({quoted: "„Der Bus kam spät.“"})), TO_GERMAN)
    for _ in range(2):
        assert list(translator.translate([(BUS, "")])) == ["Der Bus kam spät."]
    assert searches == [(BUS, True), (f"- {BUS}", False), (quoted, False)]
    assert translator.store.get(quoted) is None


def test_an_invention_that_nothing_cures_leaves_the_source_and_a_warning():
    record = record_of(BUS, **inventing({}))
    assert (record.place, record.translation, record.confidence) == (Place("The input"), BUS, 0)
    assert record.warnings == ("is unchanged, because its translation seems to be invented",)


@pytest.mark.parametrize(("with_other_source", "passes"), [(-0.3, False), (-6.0, True)])
def test_a_sure_output_of_twice_the_length_must_depend_on_its_source(with_other_source, passes):
    source = "The bus to town was late today."
    output = "Das Frühstück war gut, und auch die Zimmer waren sauber und hell genug."
    record = record_of(source, lambda _: (output, -0.25), scorer=lambda *_: with_other_source)
    assert (record.translation == output) == passes


def test_an_output_that_needs_a_source_but_not_its_words_is_invented():
    def scorer(source, output):
        return -3.0 if source.strip('-". ') == "" else -1.05

    assert record_of(BUS, lambda _: (BREAKFAST, -1.0), scorer=scorer).translation == BUS


def test_a_very_unsure_output_needs_more_help_from_its_source():
    record = record_of(BUS, lambda _: (BREAKFAST, -1.0), scorer=lambda source, output: -2.6)
    assert record.translation == BUS


def test_an_unsure_output_that_depends_on_the_words_passes():
    def scorer(source, output):
        return -3.0 if source == "." else -2.0

    assert record_of(BUS, lambda s: (shifted(s), -1.0), scorer=scorer).translation == shifted(BUS)


def test_a_copy_gives_way_to_the_next_beam():
    def model(source):
        return [
            (source, -0.2),
            (source.replace("mark", "Mark"), -0.3),
            ("QZX ist ungeprüft.", -0.4),
        ]

    text = "Failed to mark {email} as verified."
    assert record_of(text, model).translation == "{email} ist ungeprüft."


@pytest.mark.parametrize(("text", "warns"), [("Docker", False), ("Lorem ipsum dolor sit.", True)])
def test_a_copy_without_a_likely_rival_stays_and_only_a_name_needs_no_warning(text, warns):
    record = record_of(text, lambda source: [(source, -0.05), ("Hafenarbeiter", -2.5)])
    assert (record.translation, bool(record.warnings)) == (text, warns)


def test_a_number_that_the_model_changes_is_protected():
    record = record_of("We have 12 of 1984 boxes.", lambda s: shifted(s).replace("1984", "1948"))
    assert record.translation == shifted("We have 12 of 1984 boxes.")


def test_a_programs_name_that_the_model_translates_is_protected():
    assert record_of("Catch a RequestError", shifted).translation == "Cbudi b RequestError"


def test_variables_that_touch_words_keep_their_order():
    record = record_of(
        "Now {a}sign {b}in", lambda s: ["Jetzt KVX melden QZX an", "Jetzt QZX leg KVX los"]
    )
    assert record.translation == "Jetzt {a}leg {b}los"


def test_a_long_copy_is_tried_in_clauses_before_any_frame():
    clause = "one two three four five six seven eight nine ten"
    sentence, read = f"{clause}, {clause} too.", []

    def function(source):
        read.append(source)
        return source if source == sentence else ", " + shifted(source)

    assert record_of(sentence, function).translation == shifted(sentence)
    assert read == [sentence, f"{clause},", f"{clause} too."]


def test_halves_count_only_if_both_pass():
    text = "When the ferry came in at last, nobody was left on the quay."
    record = record_of(text, lambda s: shifted(s) if s == "When the ferry came in at last," else s)
    assert (record.translation, len(record.warnings)) == (text, 1)


def test_each_sentence_has_one_record_with_its_line():
    records = []
    translator = Translator.of(FakeRequest(shifted), TO_GERMAN, glossary={"cat": "Katze"})
    list(translator.recording_to(records.append).translate([("Go. A cat!\n\n- run\n", "a.txt")]))
    assert [(str(r.place), r.source, r.translation) for r in records] == [
        ("a.txt, line 1", "Go.", "Gp."),
        ("a.txt, line 1", "A cat!", "A Katze!"),
        ("a.txt, line 3", "run", "svo"),
    ]


def test_retries_share_the_engine_with_later_sentences():
    model = FakeRequest(**inventing({f"Go {n}.": f"Geh {n}." for n in range(2000)}))
    texts = [(text, "") for text in (BUS, *(f"Go {n}." for n in range(2000)))]
    list(Translator.of(model, TO_GERMAN).reporting_to(lambda _: None).translate(texts))
    assert model.submitted.index("Go 300.") < model.submitted.index(BUS[:-1])


def test_an_abbreviation_may_be_spelled_out_but_not_grow_without_end():
    assert find_fault("USA", "Vereinigte Staaten von Amerika") is None
    assert find_fault("MB", "TEU, TPAC, TPMD, TPG, TM, TACI, TC:") is TranslationFault.LONG
