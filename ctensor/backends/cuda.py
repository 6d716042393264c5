"""NVIDIA's GPUs. As in PyTorch, their settings have no bearing on the CPU."""

import types as _types

matmul = _types.SimpleNamespace(allow_tf32=False)
