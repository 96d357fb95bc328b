"""The evaluate command."""

from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from shiftright.cli.flags import DecodingFlags, ModelFlags
from shiftright.cli.progress import progress_bar
from shiftright.cli.train import PairFlags
from shiftright.errors import ShiftrightError, require_extra
from shiftright.files.writing import json_line, open_output


def evaluate(
    *,
    pairs: PairFlags,
    model: ModelFlags,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write the translations to a file.")
    ] = None,
    json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    decoding: DecodingFlags,
) -> None:
    """Print a model's BLEU, chrF and perplexity on sentences and their translations.

    Example: shiftright evaluate -m my-model --source test.en --target test.de --from en --to de
    """
    require_extra("Evaluating", "train", "sacrebleu")
    from shiftright.training.evaluation import perplexity, score_translations
    from shiftright.training.pairs import pair_files

    options = decoding.options()
    languages = pairs.source_language, pairs.target_language
    files = pair_files(pairs.source, pairs.target, pairs.data, pairs.encoding, languages)
    if files is None:
        raise ShiftrightError("Name the test data: --source and --target, or one file as --data.")
    texts = list(files)
    if not any(map(all, texts)):
        raise ShiftrightError(f"{files.paths[0]} holds no pair of sentences. Check the files.")
    sources, references = zip(*texts, strict=True)
    loaded, translations = model.load(), []
    found = perplexity(loaded, texts, *languages)  # first, as it refuses a pair that is too long
    with (
        open_output(output, *files.paths) if output else nullcontext(lambda _: None) as write,
        progress_bar("Translating", "lines", output_is_file=True) as progress,
    ):
        for translation in loaded.translate_lines(sources, *languages, **options):
            translations.append(translation)
            write(translation.replace("\n", " ") + "\n")
            progress(len(translations), len(texts))
    scores = score_translations(translations, references, pairs.target_language)
    with open_output(None) as write:
        if json:
            write(json_line({**asdict(scores), "perplexity": found, "pairs": len(texts)}))
        else:
            write(f"BLEU        {scores.bleu:6.2f}  {scores.bleu_signature}\n")
            write(f"chrF        {scores.chrf:6.2f}  {scores.chrf_signature}\n")
            write(f"perplexity  {found:6.2f}  per target token, over {len(texts):,} pairs\n")
