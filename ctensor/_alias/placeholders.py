"""The names that exist only under the alias, because libraries import or ask them even on a CPU.

An entry is a question with its true answer, a hint that changes no result, another path to something real, or
`unusable`. Nothing that should compute may pass its input through. A name that ctensor has wins over its entry.
"""

from __future__ import annotations

import typing
from typing import Any

from ctensor._alias.stand_ins import answers, float8, found_in, hint_scopes, hints, nothing_to_do, unusable
from ctensor._alias.version import VERSION, TorchVersion

_ABSENT_DEVICE = {
    **answers(False, "is_available is_initialized is_bf16_supported is_current_stream_capturing _is_in_bad_fork"),
    **answers(0, "device_count memory_allocated max_memory_allocated memory_reserved max_memory_reserved"),
    **answers((), "get_rng_state_all"),
    **nothing_to_do("manual_seed manual_seed_all empty_cache set_rng_state_all"),
    **unusable("Stream Event device stream current_device set_device synchronize current_stream"),
    **unusable("get_device_name get_device_capability get_device_properties"),
}
_PLACEMENTS = found_in("ctensor._alias.extras", "Partial Replicate Shard")
_DATA_PARALLEL = found_in("ctensor._alias.data_parallel", "DataParallel")
_AUTOCAST_HINTS = hints("custom_bwd custom_fwd")

# Methods of tensors whose AttributeError says what to use.
ABSENT_METHODS = "coalesce pin_memory record_stream resize_ resize_as_ set_ share_memory_ storage to_sparse".split()  # noqa: SIM905

TABLE: dict[str, dict[str, Any]] = {
    "torch": {
        "float8_e4m3fn": float8(448.0, 2.0**-6, 0.125),
        "float8_e4m3fnuz": float8(240.0, 2.0**-7, 0.125),
        "float8_e5m2": float8(57344.0, 2.0**-14, 0.25),
        "float8_e5m2fnuz": float8(57344.0, 2.0**-15, 0.25),
        "float8_e8m0fnu": float8(2.0**127, 2.0**-127, 1.0, signed=False),
        **unusable("complex32 sparse_coo sparse_csr"),
        **unusable("SymInt SymFloat SymBool Stream Event ScriptModule"),
        **found_in("builtins", "OutOfMemoryError=MemoryError sym_int=int sym_float=float sym_max=max sym_min=min"),
        **found_in("ctensor", "legacy_contiguous_format=contiguous_format"),
        **found_in("ctensor.library", "ops"),
        **answers(1, "get_num_interop_threads"),
        **nothing_to_do("set_num_interop_threads"),
        **found_in("ctensor._ops.sampling", "_standard_gamma=standard_gamma _sample_dirichlet=dirichlet"),
        **found_in("ctensor._alias.extras", "_assert _check _check_with _check_tensor_all _check_tensor_all_with"),
    },
    "torch._C": {
        **answers(None, "_get_tracing_state"),
        **nothing_to_do("_log_api_usage_once"),
        **unusable("DisableTorchFunctionSubclass Graph Value"),
        **found_in("ctensor._alias.extras", "DispatchKey DispatchKeySet"),
    },
    "torch._custom_ops": {},
    "torch._dynamo": {
        **answers(False, "is_compiling"),
        **hints("allow_in_graph assume_constant_result disable"),
        **nothing_to_do("graph_break mark_dynamic mark_static mark_static_address maybe_mark_dynamic reset"),
    },
    "torch._dynamo._trace_wrapped_higher_order_op": unusable("TransformGetItemToIndex"),
    "torch._dynamo.config": {},
    "torch._dynamo.eval_frame": found_in("ctensor.nn.modules._compiled", "OptimizedModule=CompiledModule"),
    "torch._higher_order_ops.associative_scan": unusable("associative_scan"),
    "torch._dynamo.utils": answers(False, "is_compile_supported"),
    "torch._inductor.config": {},
    "torch.ao.quantization": unusable("DeQuantStub QuantStub"),
    "torch.amp": _AUTOCAST_HINTS,
    "torch.amp.autocast_mode": found_in("ctensor.amp", "autocast is_autocast_available"),
    "torch.amp.grad_scaler": found_in("ctensor.amp", "GradScaler"),
    "torch.autograd.graph": hint_scopes("save_on_cpu"),
    "torch.autograd.profiler": {**hint_scopes("record_function"), **unusable("profile")},
    "torch.backends.cuda": answers(False, "is_built"),
    "torch.backends.cudnn": {"enabled": True, **answers(None, "version"), **hint_scopes("flags")},
    "torch.backends.mkl": answers(False, "is_available"),
    "torch.backends.mkldnn": answers(False, "is_available"),
    "torch.backends.mps": answers(False, "is_built"),
    "torch.compiler": {
        **answers(False, "is_compiling is_dynamo_compiling is_exporting"),
        **hints("allow_in_graph assume_constant_result disable"),
        **nothing_to_do("cudagraph_mark_step_begin reset"),
    },
    "torch.cpu": {**answers(True, "is_available"), **answers(1, "device_count"), **nothing_to_do("synchronize")},
    "torch.cuda": {
        **_ABSENT_DEVICE,
        **unusable("CUDAGraph graph StreamContext FloatTensor LongTensor OutOfMemoryError"),
    },
    "torch.cuda.amp": _AUTOCAST_HINTS,
    "torch.distributed": unusable(
        "DeviceMesh ProcessGroup TCPStore all_gather_into_tensor all_to_all_single get_process_group_ranks"
    ),
    "torch.distributed._composable.fsdp": unusable("fully_shard"),
    "torch.distributed._functional_collectives": unusable("all_to_all_single_autograd wait_tensor"),
    "torch.distributed.algorithms.join": unusable("Join"),
    "torch.distributed.device_mesh": unusable("DeviceMesh"),
    "torch.distributed.fsdp": unusable("CPUOffloadPolicy FSDPModule FullyShardedDataParallel MixedPrecisionPolicy"),
    "torch.distributed.tensor": unusable("DTensor distribute_tensor") | _PLACEMENTS,
    "torch.distributed.tensor._utils": unusable("compute_local_shape_and_global_offset"),
    "torch.distributed.tensor.placement_types": unusable("_StridedShard") | _PLACEMENTS,
    "torch.export": unusable("ExportedProgram export"),
    "torch.fx": {**hints("wrap"), **unusable("Graph GraphModule Node Proxy Tracer symbolic_trace")},
    "torch.fx.graph_module": unusable("_CodeOnlyModule _copy_attr _USER_PRESERVED_ATTRIBUTES_KEY"),
    "torch.hub": {
        **found_in("ctensor._alias.extras", "_get_torch_home get_dir"),
        **unusable("download_url_to_file load load_state_dict_from_url"),
    },
    "torch.jit": {
        "Final": typing.Final,
        **answers(False, "is_scripting is_tracing"),
        **hints("_script_if_tracing _overload_method export ignore script_if_tracing unused"),
        **unusable("ScriptModule load save trace"),
        **found_in("ctensor._alias.extras", "annotate script"),
    },
    "torch.jit.annotations": unusable("BroadcastingList2"),
    "torch.mps": _ABSENT_DEVICE,
    "torch.multiprocessing": {
        **found_in("multiprocessing", "Event Lock Manager Pipe Pool Process Queue SimpleQueue Value cpu_count"),
        **found_in(
            "multiprocessing", "current_process get_all_start_methods get_context get_start_method set_start_method"
        ),
        **found_in("multiprocessing", "Array Barrier Condition JoinableQueue RLock Semaphore"),
        **found_in("multiprocessing", "active_children freeze_support"),
        **nothing_to_do("set_sharing_strategy"),
        **unusable("spawn"),
    },
    "torch.nn": _DATA_PARALLEL,
    "torch.nn.attention": hint_scopes("sdpa_kernel") | found_in("ctensor._alias.extras", "SDPBackend"),
    "torch.nn.attention.flex_attention": {
        "_DEFAULT_SPARSE_BLOCK_SIZE": 128,
        **unusable("AuxRequest BlockMask create_block_mask flex_attention"),
    },
    "torch.nn.common_types": {f"_size_{dims}_t": int | tuple[int, ...] for dims in (1, 2, 3, 4, 5, 6, "any")},
    "torch.nn.init": unusable("dirac_ sparse_"),
    "torch.nn.modules.module": found_in(
        "ctensor.nn.modules._loading", "_IncompatibleKeys=IncompatibleKeys _EXTRA_STATE_KEY_SUFFIX=EXTRA_STATE"
    ),
    "torch.nn.modules.utils": found_in("ctensor._alias.extras", "_ntuple _single _pair _triple _quadruple"),
    "torch.nn.parallel": _DATA_PARALLEL,
    "torch.onnx": {
        **answers(False, "is_in_onnx_export"),
        **nothing_to_do("register_custom_op_symbolic"),
        **unusable("export"),
    },
    "torch.onnx.symbolic_helper": hints("parse_args"),
    "torch.onnx.symbolic_opset11": {},
    "torch.profiler": {**hint_scopes("record_function"), **unusable("ProfilerActivity profile schedule")},
    "torch.serialization": nothing_to_do("add_safe_globals"),
    "torch.torch_version": {"TorchVersion": TorchVersion, "__version__": VERSION},
    "torch.types": {
        "Number": int | float | bool,
        **found_in("ctensor._typing", "Device"),
        **found_in("ctensor", "_device=device _dtype=dtype _size=Size"),
    },
    "torch.utils._pytree": unusable("_dict_flatten_with_keys")
    | found_in(
        "ctensor._alias.pytree",
        "Context SUPPORTED_NODES TreeSpec register_pytree_node tree_flatten tree_leaves tree_map tree_map_only "
        "tree_unflatten _dict_flatten",
    ),
    "torch.utils.checkpoint": unusable("get_device_states set_device_states"),
    "torch.utils.data._utils.collate": found_in("ctensor.utils.data", "default_collate default_convert"),
    "torch.utils.model_zoo": found_in("tqdm", "tqdm") | unusable("load_url"),
    "torch.version": {"__version__": str(VERSION), "cuda": None, "hip": None, "xpu": None},
    "torch.xpu": _ABSENT_DEVICE,
}
