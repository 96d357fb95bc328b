"""The loss and its gradients, against transformers' on padded batches."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from checkpoints import CONFIGS, VOCABULARY, reference, tiny_folder
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch_devices import each_device

from shiftright.backends.torch.dropout import Dropout
from shiftright.backends.torch.grid import attention, pack
from shiftright.backends.torch.operations import Logits
from shiftright.checkpoint.checkpoint import open_checkpoint
from shiftright.training.learning.learner import Learner
from shiftright.training.learning.loss import cross_entropy
from shiftright.training.learning.muon import Muon, orthogonalize
from shiftright.training.learning.network import Network
from shiftright.training.learning.processes import Processes
from shiftright.training.learning.shortlist import Sample, Shortlist
from shiftright.training.recipe import Recipe
from shiftright.transformer.ops import AttentionSite
from shiftright.transformer.spec import AttentionSpec

CPU = torch.device("cpu")
SEQ2SEQ = [n for n, (kind, _) in CONFIGS.items() if kind.endswith(("t5", "bart", "marian", "100"))]
START = 1


def examples(*lengths):
    draw = np.random.default_rng(0).integers
    return [tuple(draw(4, VOCABULARY, n).tolist() for n in pair) for pair in lengths]


def network(name, dtype=torch.float32, device="cpu"):
    return Network(open_checkpoint(tiny_folder(name)), torch.device(device), dtype)


def padded(rows, value):
    return pad_sequence([torch.tensor(row) for row in rows], True, value)


@pytest.mark.parametrize("name", SEQ2SEQ)
@each_device
def test_loss_and_gradients_match_transformers(name, device, tmp_path):
    batch = examples((5, 9), (30, 2), (1, 1), (12, 26), (7, 7))
    sources, labels = padded([s for s, _ in batch], 0), padded([t for _, t in batch], -100)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny_folder(name)).eval()
    shifted = padded([[START, *target[:-1]] for _, target in batch], 0)
    logits = model(sources, sources != 0, decoder_input_ids=shifted).logits.transpose(1, 2)
    expected = functional.cross_entropy(logits, labels, label_smoothing=0.1, reduction="sum")
    expected.backward()

    ours = network(name, device=device)
    smoothed, plain = (loss.cpu() for loss in ours.loss(batch, START, smoothing=0.1))
    smoothed.backward()
    torch.testing.assert_close(smoothed, expected, rtol=1e-5, atol=0)
    torch.testing.assert_close(plain, functional.cross_entropy(logits, labels, reduction="sum"))

    for weight in ours.learned.values():  # saving gives the gradients transformers' names
        weight.data = weight.grad
    ours.save(tmp_path)
    found = load_file(tmp_path / "model.safetensors")
    theirs = dict(model.named_parameters(remove_duplicate=False))
    checked = {id(theirs[key]) for key in found if key in theirs}
    for key, parameter in theirs.items():
        if parameter.grad is not None and not ("marian" in name and "positions" in key):
            assert id(parameter) in checked, key
            if key in found:
                torch.testing.assert_close(found[key], parameter.grad, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("name", SEQ2SEQ)
def test_saving_gives_back_the_tensors_that_were_read(name, tmp_path):
    network(name).save(tmp_path)
    found = load_file(tmp_path / "model.safetensors")
    original = load_file(tiny_folder(name) / "model.safetensors")
    assert found.keys() == original.keys()
    used = reference(tiny_folder(name)).model.config.tie_word_embeddings
    assert all(found[k].equal(original[k]) for k in found if used or "shared" not in k)


def test_one_batch_of_four_has_the_gradients_of_four_batches_of_one():
    batch = examples((4, 2), (9, 3), (6, 40), (11, 60))
    gradients, losses = [], []
    for batches in {0: batch}, {number: [one] for number, one in enumerate(batch)}:
        learner = Learner(network("marian"), START, Recipe(), Processes(CPU))
        losses.append(learner.compute_gradients(batches, tokens=105, dropout=0))
        gradients.append([weight.grad for weight in learner.network.learned.values()])
    assert losses[0] == pytest.approx(losses[1])
    torch.testing.assert_close(*gradients)


@each_device
@pytest.mark.parametrize("name", ["m2m_100", "t5", "llama"])
def test_bfloat16_gradients_point_the_same_way(name, device):
    flat = []
    for dtype in torch.float32, torch.bfloat16:
        model = network(name, dtype, device)
        model.loss(examples((5, 9), (20, 12)), START, 0.1)[0].backward()
        flat.append(torch.cat([weight.grad.ravel() for weight in model.learned.values()]))
    assert 0.99 < functional.cosine_similarity(*flat, dim=0) < 1


def test_the_loss_over_several_chunks_matches_pytorch():
    torch.manual_seed(0)
    hidden, matrix = (torch.randn(rows, 8, requires_grad=True) for rows in (1100, 30))
    bias, labels = torch.randn(30), torch.randint(30, (1100,))
    logits = hidden @ matrix.T + bias
    expected = functional.cross_entropy(logits, labels, label_smoothing=0.3, reduction="sum")
    found, _ = cross_entropy(Logits(hidden, matrix, bias), labels, 0.3)
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=0)
    ours, theirs = (torch.autograd.grad(loss / 7, [hidden, matrix]) for loss in (found, expected))
    torch.testing.assert_close(ours, theirs)


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(1, 12)), min_size=1), st.booleans())
def test_packed_sequences_attend_as_each_would_alone(lengths, causal):
    queries, keys = np.array([(q, q if causal else k) for q, k in lengths]).T
    site = AttentionSite(AttentionSpec(1, 1, 4, 0.5, False), 0, 0.5)
    torch.manual_seed(0)
    q, k, v = (torch.randn(n.sum(), 4, requires_grad=True) for n in (queries, keys, keys))
    grid = pack(queries, keys, causal, CPU)
    spread = grid.queries.spread(q), grid.keys.spread(k), grid.keys.spread(v)
    found = grid.queries.collect(attention(*spread, grid.mask, site))
    alone = zip(q.split(list(queries)), k.split(list(keys)), v.split(list(keys)), strict=True)
    expected = torch.cat(
        [functional.scaled_dot_product_attention(*parts, is_causal=causal) for parts in alone]
    )
    torch.testing.assert_close(found, expected)
    ours, theirs = (torch.autograd.grad(y.sin().sum(), [q, k, v]) for y in (found, expected))
    torch.testing.assert_close(ours, theirs)


def test_dropout_keeps_the_mean_and_depends_only_on_seed_and_batch():
    used, fresh, ones = Dropout(1), Dropout(1), torch.ones(300, 100)
    used(torch.ones(2_000_000), 0.25)
    used.begin(7), fresh.begin(7)
    first = used(ones, 0.25)
    assert first.equal(fresh(ones, 0.25))
    assert not first.equal(used(ones, 0.25))
    assert (first == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("shape", [(30, 90), (90, 30)])
@pytest.mark.parametrize("size", [1e-6, 1e6])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(shape, size, dtype):
    torch.manual_seed(0)
    u, _, v = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    values = torch.tensor([1, *np.geomspace(0.3, 0.02, 29)]).float()
    found = orthogonalize((size * u * values @ v).to(dtype)[None])[0].float()
    torch.testing.assert_close(u.T @ found @ v.T, torch.eye(30), atol=0.25, rtol=0)
    assert not orthogonalize(torch.zeros(1, *shape, dtype=dtype)).any()


def test_a_shortlist_holds_the_labels_and_tokens_come_as_often_as_it_says():
    draw, frequencies = np.random.default_rng(0), 1 / np.arange(1, 201) ** 1.2
    frequencies /= frequencies.sum()
    shortlist, weighted = Shortlist(20 * frequencies, 60, seed=0), np.zeros(200)
    for batch in range(2000):
        labels = draw.choice(200, 20, p=frequencies)
        tokens, chances = shortlist.sample(batch, labels)
        assert len(tokens) == 60
        assert set(labels) <= set(tokens)
        weighted[tokens] += 1 / chances / 2000
    np.testing.assert_allclose(weighted.reshape(-1, 20).mean(1), 1, atol=0.06)
    assert shortlist.sample(0, np.arange(100)) is None


def test_the_sampled_loss_matches_pytorch():
    torch.manual_seed(0)
    hidden, matrix = (torch.randn(rows, 8, requires_grad=True) for rows in (5, 30))
    tokens, chances = np.array([2, 3, 11, 29]), np.array([1, 0.5, 0.25, 0.1])
    bias, places = torch.randn(30), torch.tensor([3, 0, 0, 2, 1])
    stands_for = torch.tensor(1 / chances).float()
    logits = (hidden @ matrix.T + bias)[:, tokens] + stands_for.log()
    wanted = 0.7 * functional.one_hot(places) + 0.3 * stands_for / stands_for.sum()
    expected = functional.cross_entropy(logits, wanted, reduction="sum")
    labels, sample = torch.tensor(tokens)[places], Sample(tokens, chances)
    found, _ = cross_entropy(Logits(hidden, matrix, bias), labels, 0.3, sample)
    torch.testing.assert_close(found, expected)
    ours, theirs = (torch.autograd.grad(loss, [hidden, matrix]) for loss in (found, expected))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
def test_muon_moves_the_way_that_pytorchs_does(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))
    optimizers = [
        Muon({ours: 1}, 0.1, torch.float32),
        torch.optim.Muon([theirs], weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    for gradient in torch.randn(4, *shape):
        for weight, optimizer in zip((ours, theirs), optimizers, strict=True):
            weight.grad, optimizer.param_groups[0]["lr"] = gradient.clone(), 0.1
            optimizer.step()
    # Each leaves the singular values up to 0.3 from 1, in its own way.
    assert (ours - theirs).norm() < 0.3 * (theirs - start).norm()


def test_the_average_follows_the_weights_and_leaves_them_alone():
    learner = Learner(network("marian"), START, replace(Recipe(), average=0.5), Processes(CPU))
    weight, history = learner.network.learned["encoder.tokens.weight"], []
    for step in 1, 2:
        learner.compute_gradients({step: examples((3, 3))}, tokens=3)
        learner.update(step, 0.01)
        history.append(weight.detach().clone())
    with learner.averaged():
        torch.testing.assert_close(weight.data, (history[0] + 2 * history[1]) / 3)
    assert weight.equal(history[1])
