"""Stage 1: where sentences end, and what is taken off their edges."""

import pytest
from fake_translation import fake_translator

from shiftright.tokenization.sentences import split_sentences


def read(text):
    translator = fake_translator()
    list(translator.translate([(text, "The input")]))
    return translator.request.submitted


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["Hi Mara. ", "Dr. Lee is late. ", "Bring 3.5 kg of rice. ", "Thanks!"]),
        ("en", ['She said: "We lost. ', "It hurts. ", 'We will be back."']),
        ("en", ['"Why?" he asked.']),
        ("en", ['It is over." ', "Ms. Lee left. ", '"We lost," she said. ', "'Not yet.' ", "Go."]),
        ("en", ["He left (it was late. ", "Nobody minded)."]),
        ("en", ["One line", "\r\n", "Another"]),
        ("en", ["I have read The old man and the sea twice."]),
        ("en", ["The parcel weighs approx. 40 kg and ships today."]),
        ("en", ["It takes max. five days, incl. VAT and est. delivery. ", "Order now."]),
        ("en", ["Add two tbsp. of oil, as on p. 12. ", "It took 5 min. ", "Then we left."]),
        ("en", ["They all went home. ", "40 people stayed. ", "Ask Max. ", "So do I. ", "Go."]),
        ("en", ["Turn it to the max. ", "The price is max. EUR 5."]),
        ("en", ['He said "Stop. ', 'Do not move." and left.']),
        ("en", ["Take vitamin C\xa0."]),
        ("en", ["hello there. ", "how are you. ", "fine"]),
        ("en", ["Extend React.Component for that."]),
        ("de", ["Der 2. Versuch kostet ca. 40 Euro, inkl. Versand. ", "Gut."]),
        ("fr", ["M. Dupont pèse env. 80 kg. ", "« Oui ! » dit-il."]),
        ("ru", ["Он весит ок. 40 кг, т. е. много. ", "Иван ушёл."]),
        ("zh", ["他说：“好。", "我们走。”", "然后走了！"]),
        ("hi", ["यह घर है। ", "डॉ. राम आए।"]),
        ("fa", ["سلام. ", "خوبی؟ ", "بله"]),
    ],
)
def test_sentences(language, sentences):
    assert split_sentences("".join(sentences), language) == sentences


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Great job 🎉 See you tomorrow.", ["Great job", "See you tomorrow."]),
        ("We won 🏆 today.", ["We won QZX today."]),
        ("Open `a.js`. Import it.", ["Open QZX.", "Import it."]),
        ("{name} likes it, and so does {other}", ["QZX likes it, and so does KVX"]),
        ("  • 1. Go on ★", ["Go on"]),
        ("I did not<br>take it.<br>Ask her<br>Or him", ["I did not take it.", "Ask her", "Or him"]),
        ("It is old.<sup>2</sup> We like it.", ["It is old.", "We like it."]),
    ],
)
def test_what_counts_as_a_sentence_in_marked_text(text, sentences):
    assert read(text) == sentences
