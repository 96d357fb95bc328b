"""The search tree: every candidate that a beam search weighed, and what became of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from shiftright.decoding.hypothesis import Hypothesis
from shiftright.explain.labels import Token, following
from shiftright.explain.watch import BeamStep
from shiftright.results import Result
from shiftright.tokenization.tokenizer import Tokenizer

# "stopped": still unfinished when the search ended.
NodeStatus = Literal["kept", "pruned", "finished", "stopped"]
# Why a candidate that would end its sequence was pruned: it was not among the step's best
# `num_beams`, or as many better sequences had finished.
Reason = Literal["ranked_low", "outscored"]


@dataclass
class BeamNode:
    step: int
    group: int
    parent: int | None  # an index into the tree; None in the first step
    token: Token
    score: float  # what the search ranked it by: summed log-probability, after any penalties
    status: NodeStatus
    final_score: float | None = None  # if finished: score / length ** length_penalty
    text: str | None = None  # if it ends: the whole hypothesis
    winner: bool = False  # on the path of the result
    reason: Reason | None = None  # if it was pruned although it ends
    follows: int | None = None  # if it is merged: the node whose tokens it takes from here on


def search_tree(
    steps: Sequence[Sequence[BeamStep]], result: Result, tokenizer: Tokenizer, prompt: Sequence[int]
) -> list[BeamNode]:
    """Return the tree's nodes, ordered by step, then by group, then best first."""
    nodes: list[BeamNode] = []
    place_of: dict[Hypothesis, int] = {}
    winner, is_cut = None, len(steps) < len(result.token_ids)
    numbered = [(step, group) for step, groups in enumerate(steps) for group in groups]
    for step, beam_step in numbered:
        kept = {(beam.parent, beam.token): beam for beam in beam_step.kept}
        finished = {(beam.parent, beam.token): score for score, beam in beam_step.finished}
        for rank, (score, row, token, _) in enumerate(beam_step.weighed):
            parent = beam_step.before[row]
            label = following(tokenizer, [*prompt, *parent.tokens], token)
            node = BeamNode(step, beam_step.group, place_of.get(parent), label, score, "pruned")
            token_ids = [*parent.tokens, token]
            if (parent, token) in finished:
                node.status, node.final_score = "finished", finished[parent, token]
                node.text = tokenizer.decode(token_ids, prompt)
                if (token_ids, node.final_score) == (result.token_ids, result.score):
                    winner = len(nodes) if winner is None else winner
            elif (parent, token) in kept:
                node.status, place_of[kept[parent, token]] = "kept", len(nodes)
                if is_cut and token_ids == result.token_ids[: len(steps)]:
                    winner = len(nodes)
            elif (
                beam_step.space.ends(Hypothesis(parent, token))
                or step + 1 == beam_step.space.max_steps
            ):
                node.reason = "outscored" if rank < beam_step.width else "ranked_low"
                node.text = tokenizer.decode(token_ids, prompt)
            elif not kept and rank < beam_step.width:
                node.status = "stopped"
            nodes.append(node)
        for beam, leader in zip(beam_step.kept, beam_step.leaders, strict=True):
            if beam is not leader:
                nodes[place_of[beam]].follows = place_of[leader]
    while winner is not None:
        nodes[winner].winner = True
        winner = nodes[winner].parent
    return nodes
