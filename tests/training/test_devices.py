"""What other devices need of training, as far as a CPU can show it."""

import pytest
import torch
from checkpoints import tiny_folder
from toy import train

from shiftright.checkpoint.checkpoint import open_checkpoint
from shiftright.training.learning.network import Network


@pytest.mark.slow
def test_gradients_are_clipped_on_a_device_without_foreach_kernels(tmp_path, monkeypatch):
    """PyTorch counts mps as such a device."""
    for name in "_has_foreach_support", "_device_has_foreach_support":
        monkeypatch.setattr(f"torch.nn.utils.clip_grad.{name}", lambda *_: False)
    assert train(tmp_path / "m", steps=1, clip=1.0, valid_data=None).steps == 1


def test_fused_attention_may_not_use_cudnn(monkeypatch):
    attend, allowed = torch.nn.functional.scaled_dot_product_attention, []

    def noting(*arguments, **keywords):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return attend(*arguments, **keywords)

    monkeypatch.setattr("torch.nn.functional.scaled_dot_product_attention", noting)
    monkeypatch.setattr("shiftright.backends.torch.grid._SHORT_ROW", 0)
    network = Network(open_checkpoint(tiny_folder("t5")), torch.device("cpu"), torch.float32)
    network.loss([([5, 6, 7], [8, 9])], start_id=0)
    assert set(allowed) == {False}
