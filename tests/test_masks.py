import numpy as np
import pytest

from shiftright import ShiftrightError, masks

INF = np.inf


def test_shift_puts_the_start_token_in_front_and_drops_the_last_label():
    assert masks.shift_right([123, 456], 0, 2, length=6) == [0, 123, 2, 2, 2, 2]
    assert masks.shift_right([123, 456, 1], 0, 2) == [0, 123, 456]
    assert masks.shift_right([], 0, 2) == []


def test_shift_never_cuts_labels():
    with pytest.raises(ShiftrightError, match="3 labels"):
        masks.shift_right([5, 6, 7], 0, 2, length=2)


def test_causal_mask_shows_each_position_itself_and_its_past():
    mask = masks.causal(6)
    assert mask[0].tolist() == [0, -INF, -INF, -INF, -INF, -INF]
    assert mask[-1].tolist() == [0] * 6
    assert (mask == 0).sum(axis=1).tolist() == [1, 2, 3, 4, 5, 6]


def test_padding_mask_hides_padding_keys():
    assert masks.padding([0, 123, 2, 2, 2, 2], 2).tolist() == [0, 0, -INF, -INF, -INF, -INF]
