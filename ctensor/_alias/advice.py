"""What to say about a name of PyTorch's that ctensor lacks."""

from __future__ import annotations

_COMPILE = "call the model as it is, or use torch.compile"
_CPU = 'use the device "cpu"'

# By the start of the name, after "torch.". The first that fits is taken.
_INSTEAD = {
    ("jit", "fx", "_dynamo", "_inductor"): _COMPILE,
    ("onnx", "export"): "save the state_dict, and export the model from PyTorch",
    ("cuda", "mps", "xpu", "accelerator", "Stream", "Event", "Tensor.pin_memory", "Tensor.record_stream"): _CPU,
    ("sparse", "nested", "masked", "Tensor.to_sparse", "Tensor.coalesce"): "use dense tensors and a mask",
    ("float8", "float4"): "use bfloat16 or float16",
    ("ao", "quantiz", "qint", "quint"): "use a 16-bit dtype, or ctensor.nn.quantize_int8",
    ("profiler", "autograd.profiler"): "use cProfile, since every op has ended when its call returns",
    ("linalg.eig", "geqrf", "ormqr"): "use scipy.linalg on tensor.numpy()",
    ("special",): "use scipy.special on tensor.numpy()",
    ("Tensor.resize", "Tensor.set_"): "assign to tensor.data",
    ("Tensor.storage",): "use tensor.untyped_storage()",
    ("Tensor.share_memory_", "multiprocessing"): "send copies through Python's multiprocessing, or use threads",
    ("set_default_tensor_type",): "use torch.set_default_dtype",
    ("nn.Lazy",): "use the ordinary layer, and give it the size of its input",
    ("nn.attention",): "use torch.nn.functional.scaled_dot_product_attention",
    ("distributed",): "use the collectives on MPI, which docs/distributed.md lists",
    ("utils.cpp_extension", "ops", "library"): "use torch.library.custom_op or torch.autograd.Function",
}


def lack_of(path: str) -> str:
    """Return the message for a dotted name that starts with "torch."."""
    name = path.removeprefix("torch.")
    fitting = (advice for starts, advice in _INSTEAD.items() if name.startswith(starts))
    advice = next(fitting, "see docs/reference.md for what it has, or compute with NumPy on tensor.numpy()")
    return f"ctensor stands in for PyTorch here, and has no {path}: {advice}"
