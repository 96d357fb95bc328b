"""Adapters on published models."""

import pytest
from adapters import assert_has_logits_of, random_adapter
from published import FLAN, SMOL

import shiftright

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", [SMOL, FLAN])
def test_logits_are_pefts(name, tmp_path):
    expected = random_adapter(name, tmp_path, spread=0.02, r=8, lora_alpha=16)
    assert_has_logits_of(shiftright.load(tmp_path), expected, tolerance=2e-3)
