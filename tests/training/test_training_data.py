"""Reading pairs, learning a vocabulary, and cutting batches."""

import gzip
import json

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from toy import toy_pairs

from shiftright import ShiftrightError
from shiftright.files.tables import csv_line
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.training.data.corpus import Corpus, write_corpus
from shiftright.training.data.dropped import Dropped
from shiftright.training.data.pairs import Columns, check_columns, pair_files
from shiftright.training.data.reading import read_examples
from shiftright.training.data.vocabulary import END, PAD, learn_vocabulary

PAIRS = [("A dog.", "Ein Hund."), ('Say "hi"', "Sag „hallo“"), ("Five", "Fünf")]


def read(*arguments, **keywords):
    return [record for _, record in located(*arguments, **keywords)]


def located(folder, encoding="utf-8", takes_text=False, columns=(), **contents):
    for name, content in contents.items():
        data = content.encode() if isinstance(content, str) else content
        (folder / name.replace("_", ".")).write_bytes(data)
    paths = [folder / name.replace("_", ".") for name in contents]
    named = (*paths, None) if len(paths) == 2 else (None, None, *paths)
    languages = (None, None) if columns else ("en", "de")
    files = pair_files(*named, encoding, languages, Columns(*columns))
    check_columns(files.columns, files)
    return list(read_examples(files, takes_text))


def test_only_line_feeds_end_lines(tmp_path):
    sources = ["a", "b\u2028c", "d", "e\rf", "g\x85\x0ch", "i"]
    found = read(tmp_path, en="\n".join(sources), de="1\n2\n3\n4\n5\n6\n")
    assert found == list(zip(sources, "123456", strict=True))


def test_unequal_files_are_refused_with_both_counts(tmp_path):
    with pytest.raises(ShiftrightError, match=r"has 6 lines, but .* has 5"):
        read(tmp_path, en="a\n" * 6, de="b\n" * 5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_files_as_people_save_them(tmp_path, encoding, end, pack):
    def saved(lines):
        return pack(end.join(lines).encode(encoding))

    sources, targets = zip(*PAIRS, strict=True)
    assert read(tmp_path, en=saved(sources), de=saved([*targets, "", ""])) == PAIRS
    assert read(tmp_path, a_tsv_gz=saved([*map("\t".join, PAIRS), "", ""])) == PAIRS
    records = [json.dumps({"source": s, "target": t}) for s, t in PAIRS]
    assert read(tmp_path, a_jsonl_gz=saved(["", *records])) == PAIRS


@pytest.mark.parametrize(
    "contents",
    [
        {"a_tsv": 'Source\tTarget\n"Say ""hi"""\tSag\t\n'},
        {"a_tsv": '"source"\t"target"\n"Say ""hi"""\t"Sag"\n'},
        {"a_tsv": 'de\ten\nSag\tSay "hi"\n'},
        {"a_jsonl": r'{"id": 1, "translation": {"de": "Sag", "en": "Say \"hi\""}}'},
        {"a_jsonl": r'{"de": "Sag", "en": "Say \"hi\""}'},
    ],
)
def test_headers_quotes_and_keys(tmp_path, contents):
    assert read(tmp_path, **contents) == [('Say "hi"', "Sag")]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"a_tsv": "a\tb\nc,d\n"}, "line 2 has 0 tabs"),
        ({"a_tsv": "a\tb\tc\n"}, "line 1 has 2 tabs"),
        ({"a_tsv": b"a\tb\nf\xfcnf\tc"}, "line 2 is not valid utf-8"),
        ({"a_tsv": "a\tb\n".encode("utf-16-le")}, "NUL"),
        ({"a_tsv": gzip.compress(b"a\tb\n" * 99)[:-9]}, "cut short"),
        ({"a_tsv": gzip.compress(b"a" * 20_100_000, 1)}, "longer than"),
        ({"en": "a\rb\r", "de": "c\rd\r"}, "CR alone"),
        ({"a_jsonl": '{"source": "a", "target": 5}'}, "line 1 must have valid text"),
        ({"a_jsonl": r'{"source": "a", "target": "\ud800"}'}, "line 1"),
        ({"a_jsonl": '\n["a", "b"]'}, "line 2"),
    ],
)
def test_faults_are_named(tmp_path, contents, message):
    with pytest.raises(ShiftrightError, match=message):
        read(tmp_path, **contents)


def test_a_header_below_a_title_and_quotes_that_are_speech(tmp_path):
    found = read(tmp_path, a_tsv='Export\t\nde\ten\n"Ja."\t"Yes."\n')
    assert found == [("Export", ""), ('"Yes."', '"Ja."')]


def test_a_first_pair_that_looks_like_a_header_of_another_task_is_kept(tmp_path):
    assert read(tmp_path, a_tsv="Messages\tNachrichten\n") == [("Messages", "Nachrichten")]


def test_an_encoding_can_be_named(tmp_path):
    assert read(tmp_path, "windows-1252", a_tsv=b"five\tf\xfcnf") == [("five", "fünf")]


HI = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes"}]
PARTS = [{"role": "User", "content": [{"type": "text", "text": "Hi"}], "name": None}, HI[1]]


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ({"a_jsonl": '{"prompt": "Q:", "completion": " a"}'}, [("Q:", " a")]),
        ({"a_jsonl": '{"Text": "Good", "Label": 1}'}, [("Good", "1")]),
        ({"a_jsonl": '{"messages": null, "text": "a\\nb"}'}, ["a\nb"]),
        ({"a_jsonl": json.dumps({"messages": PARTS})}, [{"messages": HI, "tools": None}]),
        ({"pipe": json.dumps({"prompt": "Hi", "messages": HI})}, [{"messages": HI, "tools": None}]),
        (
            {"a_jsonl": json.dumps({"prompt": HI[:1], "completion": HI[1:]})},
            [{"messages": [HI[0] | {"weight": 0}, HI[1]], "tools": None}],
        ),
        ({"a_csv": 'id;Completion;Prompt\r\n1;a;"b;\r\nc"\r\n;;\r\n'}, [("b;\nc", "a")]),
        ({"a_csv": "\ufeffsource,target\na ,b"}, [("a", "b")]),
        ({"a_csv": "prompt,completion\ra,b\r"}, [("a", "b")]),
        ({"a_json": json.dumps([{"text": "a"}, {"text": "b"}], indent=2)}, ["a", "b"]),
        ({"a_csv": "sep=;\r\nsource;target\r\na, b;c\r\n"}, [("a, b", "c")]),
        ({"a_csv": "text\nOne, two\n"}, ["One, two"]),
        ({"a_tsv": "prompt\tcompletion\na\tb\n"}, [("a", "b")]),
        (
            {"a_csv": 'messages\n"{}"'.format(json.dumps(HI).replace('"', '""'))},
            [{"messages": HI, "tools": None}],
        ),
        ({"a_txt": "\na\tb\r\nc\r\n\r\n"}, ["a\tb", "c"]),
        ({"a_txt": "a\nb\n\nc\n"}, ["a\nb", "c"]),
    ],
)
def test_other_tasks_are_read(tmp_path, contents, expected):
    assert read(tmp_path, takes_text=True, **contents) == expected


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"a_csv": "question,answer\na,b"}, "prompt and completion"),
        ({"a_csv": "prompt,completion\na,b,c"}, "line 2 has 3 cells"),
        ({"a_json": '[{"text": "a"}, 5]'}, "item 2 is not"),
        ({"a_json": '[{"text": "a"},'}, "not valid JSON"),
        ({"a_csv": "messages\nHi"}, "line 2 are not JSON"),
        ({"a_jsonl": '{"messages": [{"from": "human"}]}'}, 'line 1 .*"role"'),
        ({"a_jsonl": '{"messages": "Hi"}'}, "line 1"),
        ({"a_jsonl": '{"prompt": "a"}'}, "line 1"),
        ({"a_jsonl": '{"prompt": "a", "response": "b", "text": ["c"]}'}, "line 1"),
    ],
)
def test_faults_in_other_tasks_are_named(tmp_path, contents, message):
    with pytest.raises(ShiftrightError, match=message):
        read(tmp_path, takes_text=True, **contents)


TICKETS = {
    "a_csv": "id;Text;category\n1;It broke;fault\n",
    "a_tsv": "id\tText\tcategory\n1\tIt broke\tfault\n",
    "a_jsonl": '{"id": 1, "Text": "It broke", "category": "fault"}',
    "a_json": '[{"id": 1, "Text": "It broke", "category": "fault"}]',
}


@pytest.mark.parametrize("takes_text", [False, True])
@pytest.mark.parametrize("name", TICKETS)
def test_labels_under_another_name_are_refused_until_they_are_chosen(tmp_path, name, takes_text):
    def chosen(*columns):
        return read(tmp_path, takes_text=takes_text, columns=columns, **{name: TICKETS[name]})

    with pytest.raises(ShiftrightError, match=r"'id', 'Text', 'category'.*--completion-column"):
        chosen()
    assert chosen("text", "Category") == chosen(None, "category") == [("It broke", "fault")]
    assert chosen("category", "id") == [("fault", "1")]
    assert chosen(None, None, "text") == ["It broke"]
    with pytest.raises(ShiftrightError, match=r"'category', and needs text and kind\."):
        chosen("text", "kind")


def test_a_text_with_only_an_id_or_metadata_is_plain_text(tmp_path):
    assert read(tmp_path, takes_text=True, a_csv=",id,text\n0,7,a\n") == ["a"]
    assert read(tmp_path, takes_text=True, a_jsonl='{"text": "a", "meta": {"b": 1}}') == ["a"]


def test_chosen_columns_are_found_whatever_the_files_name(tmp_path):
    for content in "q,a\nb,c\n", "Export;\n\nq;a\nb;c\n", '{"q": "b", "a": "c"}':
        assert read(tmp_path, columns=("q", "a"), a_txt=content) == [("b", "c")]


@pytest.mark.parametrize(
    ("columns", "contents", "message"),
    [
        (("a", "A"), {"a_csv": ""}, "two columns"),
        (("a", None, "b"), {"a_csv": ""}, "Choose one"),
        (("a", 2), {"a_csv": ""}, "Name each column"),
        (("a", "b"), {"en": "", "de": ""}, "Name one as --data"),
    ],
)
def test_columns_that_make_no_sense_are_refused(tmp_path, columns, contents, message):
    with pytest.raises(ShiftrightError, match=message):
        read(tmp_path, columns=columns, **contents)


def chat(*turns, tools=None):
    return {"messages": [{"role": role, "content": text} for role, text in turns], "tools": tools}


def turns(*pairs):
    return [{"from": speaker, "value": text} for speaker, text in pairs]


BRIEF = chat(("system", "Be brief"), ("user", "Hi"), ("assistant", "Yes"))
CALL = {"name": "f", "arguments": {}}
CALLING = chat(("user", "Hi"), ("assistant", ""), ("tool", "4"), tools=[{"name": "f"}])
CALLING["messages"][1]["tool_calls"] = [CALL]


@pytest.mark.parametrize("form", ["a_jsonl", "a_json", "a_csv"])
@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"instruction": "Add", "input": "1, 2", "output": "3"}, ("Add\n\n1, 2", "3")),
        ({"instruction": "Hi", "input": "", "output": "Yes", "text": "Below is"}, ("Hi", "Yes")),
        ({"instruction": "Who?", "context": "Ann", "response": "She"}, ("Who?\n\nAnn", "She")),
        ({"instruction": "Hi", "output": "Yes", "system": "Be brief"}, BRIEF),
        (
            {"instruction": "Hi", "output": "Yes", "history": [["a", "b"]]},
            chat(("user", "a"), ("assistant", "b"), ("user", "Hi"), ("assistant", "Yes")),
        ),
        ({"conversations": turns(("system", "Be brief"), ("human", "Hi"), ("gpt", "Yes"))}, BRIEF),
        ({"conversations": turns(("human", "Hi"), ("gpt", "Yes")), "system": "Be brief"}, BRIEF),
        ({"id": "x", "conversation": BRIEF["messages"]}, BRIEF),
        (
            {
                "conversations": turns(
                    ("human", "Hi"), ("function_call", json.dumps(CALL)), ("observation", "4")
                ),
                "tools": '[{"name": "f"}]',
            },
            CALLING,
        ),
    ],
)
def test_alpaca_and_sharegpt(tmp_path, form, row, expected):
    table = csv_line(list(row), ",") + csv_line(list(row.values()), ",")
    saved = {"a_jsonl": json.dumps(row), "a_json": json.dumps([row], indent=4), "a_csv": table}
    assert read(tmp_path, takes_text=True, **{form: saved[form]}) == [expected]


def test_an_array_may_be_longer_than_a_line(tmp_path):
    rows = [{"instruction": "a", "output": "b" * 10**6}] * 21
    assert len(read(tmp_path, a_json=json.dumps(rows))) == 21


@pytest.mark.parametrize("name", ["a_jsonl", "pipe"])
@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_cut_line_is_named(tmp_path, name, number):
    lines = [json.dumps({"prompt": "a", "completion": "b"})] * 3
    lines[number - 1] = lines[0][:-4]
    with pytest.raises(ShiftrightError, match=f"line {number} is not valid JSON"):
        read(tmp_path, takes_text=True, **{name: "\n".join(lines)})


@pytest.mark.parametrize(
    ("contents", "places"),
    [
        ({"en": "a\nb", "de": "c\nd"}, ["line 1", "line 2"]),
        ({"a_tsv": "source\ttarget\n\na\tb"}, ["line 3"]),
        ({"a_csv": 'text,label\n"a\nb",c\nd,e'}, ["line 2", "line 4"]),
        ({"a_jsonl": '\n{"text": "a"}'}, ["line 2"]),
        ({"a_json": '[{"text": "a"}]'}, ["item 1"]),
        ({"a_txt": "a\nb\n\nc"}, ["line 1", "line 4"]),
    ],
)
def test_each_example_knows_its_place(tmp_path, contents, places):
    assert [place for place, _ in located(tmp_path, takes_text=True, **contents)] == places


def test_many_dropped_examples_are_counted_and_the_first_are_named():
    dropped = Dropped()
    for number in range(1, 101):
        dropped.add("too long", f"line {number}")
    numbers = ", ".join(map(str, range(1, 21)))
    assert dropped.located() == {f"too long, at lines {numbers} and more": 100}


@pytest.fixture(scope="module")
def tokenizers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocabulary")
    assert learn_vocabulary([t for pair in toy_pairs(50) for t in pair], 300, folder) == 300
    return Tokenizer(folder, "marian"), transformers.AutoTokenizer.from_pretrained(folder)


@given(st.text() | st.sampled_from(["  fünf\t▁ 猫 🐈 ", "<s>one</s> <unk> , .", "हिन्दी\r\n"]))
def test_any_text_comes_back_exactly_and_transformers_agrees(tokenizers, text):
    ours, theirs = tokenizers
    ids = ours.encode(text)
    assert ids == theirs(text).input_ids
    if PAD not in text and END not in text:
        assert ours.decode(ids) == text == theirs.decode(ids, skip_special_tokens=True)


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(1, 60)), min_size=1), st.integers(1, 300))
def test_each_epoch_serves_every_pair_once_in_even_batches(tmp_path_factory, lengths, limit):
    folder = tmp_path_factory.mktemp("corpus")
    examples = [([i] * source, [70_000 + i] * target) for i, (source, target) in enumerate(lengths)]
    write_corpus(examples, folder)
    corpus = Corpus(folder, limit, seed=0)
    count = corpus.batches_per_epoch
    for epoch in 1, 0:
        numbers = range(epoch * count, (epoch + 1) * count)
        batches = [corpus.batch(number) for number in numbers]
        assert sorted(example for batch in batches for example in batch) == examples
        for number, batch in zip(numbers, batches, strict=True):
            assert 0 < corpus.target_tokens(number) == sum(len(target) for _, target in batch)
            assert sum(max(map(len, example)) for example in batch) <= limit + 60
