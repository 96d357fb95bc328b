"""The tokens that were added to a vocabulary after it was trained."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokenizers import AddedToken

from shiftright.checkpoint.folder import damaged, read_json

AddedTokens = Mapping[int, AddedToken]  # by id, in that order

_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def read_added_tokens(folder: Path, config: Mapping[str, Any]) -> AddedTokens:
    """Read the added tokens from `config`, or from an older added_tokens.json."""
    is_older = "added_tokens_decoder" not in config
    try:
        entries = _older_entries(folder, config) if is_older else config["added_tokens_decoder"]
        tokens = {
            int(number): AddedToken(entry["content"], **{f: entry[f] for f in _FLAGS if f in entry})
            for number, entry in entries.items()
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        path = folder / ("added_tokens.json" if is_older else "tokenizer_config.json")
        raise damaged(path, "its added tokens are no table of tokens and their ids") from None
    return dict(sorted(tokens.items()))


def _older_entries(folder: Path, config: Mapping[str, Any]) -> dict[int, dict[str, Any]]:
    named: list[Any] = []
    for key, value in {**config, **read_json(folder / "special_tokens_map.json")}.items():
        if key.endswith(("_token", "_special_tokens")):
            named += value if isinstance(value, list) else [value]
    special = [token.get("content") if isinstance(token, dict) else token for token in named]
    return {
        number: {"content": text, "special": text in special, "normalized": text not in special}
        for text, number in read_json(folder / "added_tokens.json").items()
    }
