"""Refuses a release of PyTorch that is too old. scripts/test-oldest reads `OLDEST`."""

import torch

OLDEST = "2.5"

if torch.__version__ < f"{OLDEST}.0.dev0":  # its class compares as versions do
    raise ImportError(f"bsvd needs PyTorch {OLDEST} or later, but this is {torch.__version__}")
