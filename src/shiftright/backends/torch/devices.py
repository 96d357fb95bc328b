"""The devices that PyTorch finds here, and the number formats that suit them."""

import torch

from shiftright.errors import ShiftrightError

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16}


def find_device(name: str) -> torch.device:
    device = torch.device(name)
    count = {"cpu": lambda: 1, "cuda": torch.cuda.device_count, "mps": torch.mps.device_count}
    if (device.index or 0) >= count[device.type]():
        raise ShiftrightError(
            f"PyTorch {torch.__version__} finds no device {name}. Use cpu, or install a driver "
            "and a build of PyTorch for your GPU: https://pytorch.org/get-started/locally/"
        )
    return device


def fastest_precision(device: torch.device) -> str:
    """Return bfloat16 if the hardware multiplies it, and else float32, which beats emulation."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return "bfloat16" if native else "float32"
