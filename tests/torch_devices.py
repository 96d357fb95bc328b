"""PyTorch's devices on this machine. `pytest -k cuda` runs the tests of a GPU alone."""

import pytest
import torch

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available(), *["mps"] * torch.mps.is_available()]
each_device = pytest.mark.parametrize("device", DEVICES)
