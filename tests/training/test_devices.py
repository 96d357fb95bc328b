"""What other devices need of training, as far as a CPU can show it."""

import pytest
from toy import train


@pytest.mark.slow
def test_gradients_are_clipped_on_a_device_without_foreach_kernels(tmp_path, monkeypatch):
    """PyTorch counts mps as such a device."""
    for name in "_has_foreach_support", "_device_has_foreach_support":
        monkeypatch.setattr(f"torch.nn.utils.clip_grad.{name}", lambda *_: False)
    assert train(tmp_path / "m", steps=1, clip=1.0, valid_data=None).steps == 1
