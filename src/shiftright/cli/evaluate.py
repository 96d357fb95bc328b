"""The evaluate command."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from shiftright.cli.flags import DecodingFlags, ModelFlags, Overwrite
from shiftright.cli.progress import progress_bar
from shiftright.cli.train import PairFlags
from shiftright.errors import ShiftrightError, require_extra
from shiftright.files.outputs import open_output
from shiftright.files.writing import json_line
from shiftright.training.data.dropped import Dropped


def evaluate(
    *,
    pairs: PairFlags,
    model: ModelFlags,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write the model's outputs to a file.")
    ] = None,
    overwrite: Overwrite = False,
    json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    decoding: DecodingFlags,
) -> None:
    """Print a model's perplexity on test data, with BLEU and chrF or with exact match.

    Example: shiftright evaluate -m my-model --source test.en --target test.de --from en --to de
    """
    require_extra("Evaluating", "train", "sacrebleu")
    from shiftright.training.data.labelling import is_translation
    from shiftright.training.data.pairs import Columns, check_columns, pair_files
    from shiftright.training.data.reading import is_empty, read_examples
    from shiftright.training.evaluation.testing import AnswerTest, TranslationTest

    options = decoding.options()
    languages = pairs.source_language, pairs.target_language
    columns = Columns(pairs.prompt_column, pairs.completion_column, pairs.text_column)
    files = pair_files(pairs.source, pairs.target, pairs.data, pairs.encoding, languages, columns)
    check_columns(columns, files)
    if files is None:
        raise ShiftrightError("Name the test data: --source and --target, or one file as --data.")
    loaded, texts = model.load(), []
    examples = list(read_examples(files, takes_text=loaded.spec.encoder is None))
    if all(is_empty(example) for _, example in examples):
        raise ShiftrightError(f"{files.paths[0]} holds no pair or other example. Check the files.")
    test: AnswerTest | TranslationTest
    _, first = examples[0]
    if is_translation(loaded.tokenizer, loaded.settings, loaded.spec, languages, first):
        test, doing = TranslationTest(loaded, examples, languages), "Translating"
    else:
        test, doing = AnswerTest(loaded, examples), "Answering"
    file = output and open_output(output, *files.paths, overwrite=overwrite)
    with (
        file or nullcontext(lambda _: None) as write,
        progress_bar(doing, "lines", output_is_file=True) as progress,
    ):
        for text in test.outputs(options):
            texts.append(text)
            write(text.replace("\n", " ") + "\n")
            progress(len(texts), len(test.references))
    figures = test.figures(texts)
    with open_output(None) as write:
        write(json_line(figures) if json else _table(figures))


def _table(figures: dict[str, Any]) -> str:
    lines, noun = [], "pairs" if "pairs" in figures else "examples"
    if "bleu" in figures:
        lines.append(f"BLEU        {figures['bleu']:6.2f}  {figures['bleu_signature']}")
        lines.append(f"chrF        {figures['chrf']:6.2f}  {figures['chrf_signature']}")
    if figures.get("exact_match") is not None:
        lines.append(f"exact match {figures['exact_match']:6.1%}")
    over = f"over {figures[noun]:,} {noun.removesuffix('s') if figures[noun] == 1 else noun}"
    lines.append(f"perplexity  {figures['perplexity']:6.2f}  per target token, {over}")
    dropped = Dropped(figures.get("dropped", {}), figures.get("dropped_at", {}))
    lines += [f"left out    {count:6,}  {reason}" for reason, count in dropped.located().items()]
    return "".join(f"{line}\n" for line in lines)
