"""Time to the first translation beside CTranslate2, growth with input, and sharing cores."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from corpus import T5, TO_GERMAN, Corpus, argument_parser
from peers import converted_for_ctranslate2, tokenizer_file

SENTENCE = "The house is wonderful."
PEER_SCRIPT = """
import sys
sys.modules["torch"] = sys.modules["transformers"] = None  # only its converters need them
import ctranslate2, tokenizers
folder, tokenizer_file, text = sys.argv[1:]
tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file)
translator = ctranslate2.Translator(folder)
(result,) = translator.translate_batch([tokenizer.encode(text).tokens], beam_size=4)
print(tokenizer.decode([tokenizer.token_to_id(token) for token in result.hypotheses[0]]))
"""


def translate(precision: str, *arguments) -> list:
    command = [sys.executable, "-m", "shiftright", "translate", "--model", T5, "--to", "de"]
    return [*command, "--precision", precision, *arguments]


def timed(*commands: list) -> tuple[float, float]:
    """The seconds until all have ended, and the last one's peak memory in MB on Linux."""
    start = time.perf_counter()
    for process in [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{process.args} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--first-only", action="store_true", help="skip growth and sharing")
    arguments = parser.parse_args()
    for precision in "int8", "float32":
        folder = converted_for_ctranslate2(T5, precision, arguments.work)
        peer = [sys.executable, "-c", PEER_SCRIPT, folder, tokenizer_file(T5), TO_GERMAN + SENTENCE]
        rounds = [(timed(translate(precision, SENTENCE))[0], timed(peer)[0]) for _ in range(9)]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"first result, {precision}: {ours:.2f} s against {theirs:.2f} s, {ours / theirs:.2f}x"
        )
    if arguments.first_only:
        return

    lines = Corpus.read(arguments.data).english
    with tempfile.TemporaryDirectory() as folder:
        for count in 200, 2000:
            # Numbered, so that no line repeats.
            text = "".join(f"{n} {lines[n % 200]}\n" for n in range(count))
            Path(folder, str(count)).write_text(text, encoding="utf-8")
            seconds, megabytes = timed(translate("int8", "-i", Path(folder, str(count))))
            print(f"{count} lines: {seconds:.1f} s, {megabytes:.0f} MB")
        command = translate("int8", "-i", Path(folder, "200"))
        print(f"two engines take {timed(command, command)[0] / timed(command)[0]:.2f}x as long")


if __name__ == "__main__":
    main()
