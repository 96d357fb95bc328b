"""The search tree: every candidate that a beam search weighed, and what became of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from shiftright.explain.labels import Token, following
from shiftright.explain.watch import Round
from shiftright.options import Options
from shiftright.search.strategy import Outcome
from shiftright.text.tokenizer import Tokenizer

# "stopped": still unfinished when the search ended.
Status = Literal["kept", "pruned", "finished", "stopped"]


@dataclass
class Node:
    step: int
    parent: int | None  # an index into the tree; None in the first step
    token: Token
    score: float  # summed log-probability
    status: Status
    final_score: float | None = None  # if finished: score / length ** length_penalty
    text: str | None = None  # if finished: the whole hypothesis
    winner: bool = False  # on the path of the result


def search_tree(
    rounds: Sequence[Round],
    outcomes: Sequence[Outcome],
    options: Options,
    tokenizer: Tokenizer,
    prompt: Sequence[int],
) -> list[Node]:
    """The nodes step by step, and within a step best first. The first outcome is the winner."""
    nodes: list[Node] = []
    node_of_row: list[int | None] = [None] * len(rounds[0].sequences)
    winner = None
    for step, now in enumerate(rounds):
        scores = dict(now.scores)
        finished: dict[tuple[int, int], Outcome] = {}
        for outcome in (one for one in outcomes if len(one.token_ids) == step + 1):
            pair = _last_move(now, outcome, finished)
            scores.setdefault(pair, now.totals[pair[0]] + outcome.logprobs[-1])
            finished[pair] = outcome
        places = {}
        for pair in sorted(scores, key=lambda pair: -scores[pair]):
            row, token = pair
            label = following(tokenizer, [*prompt, *now.sequences[row]], token)
            node = Node(step, node_of_row[row], label, scores[pair], "pruned")
            if pair in finished:
                node.status, node.final_score = "finished", finished[pair].score
                winner = len(nodes) if finished[pair] is outcomes[0] else winner
            elif pair in now.kept:
                node.status = "kept"
            elif pair in now.leading and token in options.eos_token_id:
                # It finished, and better ones later took its place among the outcomes.
                node.status = "finished"
                node.final_score = node.score / (step + 1) ** options.length_penalty
            elif pair in now.leading and not now.kept:
                node.status = "stopped"
            if node.status == "finished":
                node.text = tokenizer.decode([*now.sequences[row], token], prompt)
            places[pair] = len(nodes)
            nodes.append(node)
        node_of_row = [places[pair] for pair in now.kept]
    while winner is not None:
        nodes[winner].winner = True
        winner = nodes[winner].parent
    return nodes


def _last_move(
    now: Round, outcome: Outcome, taken: dict[tuple[int, int], Outcome]
) -> tuple[int, int]:
    """The row and token that ended an outcome. Groups of beams may hold one sequence twice."""
    *before, token = outcome.token_ids
    pairs = [(row, token) for row, one in enumerate(now.sequences) if one == tuple(before)]
    return next((pair for pair in pairs if pair not in taken), pairs[0])
