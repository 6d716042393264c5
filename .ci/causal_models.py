"""Every causal language model of transformers, shrunk, with the same weights on PyTorch and on ctensor.

    python causal_models.py record FOLDER [--every N] [TYPE...]           with PyTorch
    ctensor-run causal_models.py compare FOLDER [--every N] [TYPE...]     with ctensor

`compare` fails unless 90% of the recorded models give the same logits, and none gives others.
"""

import argparse
import collections
import multiprocessing
import resource
import signal
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np
import torch
import transformers
from transformers import CONFIG_MAPPING, AutoModelForCausalLM, PreTrainedConfig, PreTrainedModel  # noqa: F401
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

TOLERANCE = 1e-4  # of the largest logit
MOST_PARAMETERS = 30e6
SIZES = {
    64: "hidden_size d_model n_embd emb_dim embed_dim dim embedding_size word_embed_proj_dim lru_width d_embed "
    "attention_hidden_size embedding_dim mamba_d_ssm input_embedding_size output_embedding_size",
    48: "intermediate_size ffn_dim d_ff n_inner d_inner dff ffn_hidden_size decoder_ffn_dim encoder_ffn_dim dim_ff "
    "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size intermediate_size_mlp "
    "expert_ffn_hidden_size moe_shared_expert_intermediate_size dense_intermediate_size feed_forward_size",
    16: "head_dim d_head dim_head v_head_dim kv_lora_rank q_lora_rank kv_channels linear_key_head_dim mamba_d_state "
    "linear_value_head_dim hidden_size_per_layer_input global_head_dim index_head_dim ssm_state_size state_size",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim mamba_chunk_size chunk_size num_experts num_local_experts "
    "n_routed_experts moe_num_experts",
    4: "num_attention_heads n_head n_heads num_heads decoder_attention_heads encoder_attention_heads attention_heads "
    "num_key_value_heads linear_num_key_heads linear_num_value_heads",
    2: "num_experts_per_tok moe_topk moe_k top_k_experts",
    1: "n_group topk_group mamba_n_groups n_groups",
    256: "vocab_size vocab_size_per_layer_input",
}
DEPTHS = "num_hidden_layers n_layer n_layers num_layers decoder_layers encoder_layers"
# What some models need so that their sizes fit together.
SPECIAL = {
    "bamba": {"mamba_n_heads": 8, "mamba_d_head": 16, "attn_layer_indices": [1]},
    "deepseek_v2": {"num_experts_per_tok": 2},
    "dots1": {"n_routed_experts": 8, "n_shared_experts": 1, "num_experts_per_tok": 2},
    "hunyuan_v1_dense": {"head_dim": 16},
    "hunyuan_v1_moe": {"head_dim": 16},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "ministral": {"head_dim": 16},
    "nemotron": {"num_key_value_heads": 4},
    "zaya": {"num_experts_per_tok": 1},
    "falcon_h1": {"mamba_n_heads": 4, "mamba_d_head": 16},
    "granitemoehybrid": {"mamba_n_heads": 8, "mamba_d_head": 16, "layer_types": ["mamba", "attention"] * 2},
    "mamba2": {"num_heads": 8},
    "nemotron_h": {"mamba_num_heads": 8, "mamba_head_dim": 16},
    "reformer": {"is_decoder": True, "axial_pos_embds": False, "attn_layers": ["local", "local"]},
    "xmod": {"default_language": "en_XX"},
}


def smaller(config, depth):
    """The arguments that make `config` small. A depth of None keeps the layers, which some models list one by one."""
    own = config.to_dict()
    sizes = {name: size for size, names in SIZES.items() for name in names.split()}
    sizes |= dict.fromkeys(DEPTHS.split(), depth) if depth else {}
    changes = {name: size for name, size in sizes.items() if type(own.get(name)) is int}
    if "qk_rope_head_dim" in changes:
        changes.pop("head_dim", None)
    changes |= {
        name: 1 for name, value in own.items() if name.endswith("token_id") and type(value) is int and value > 255
    }
    for name in config.sub_configs:
        if isinstance(part := getattr(config, name, None), PreTrainedConfig):
            changes[name] = {"model_type": part.model_type, **smaller(part, depth)}
    return changes | SPECIAL.get(config.model_type, {})


def build(kind, depth):
    config = CONFIG_MAPPING[kind](**smaller(CONFIG_MAPPING[kind](), depth))
    return AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()


def logits_of(model):
    tokens = torch.from_numpy(np.random.default_rng(0).integers(3, 100, (2, 12)))
    with torch.no_grad():
        return model(input_ids=tokens, attention_mask=torch.ones_like(tokens)).logits.float().numpy()


def record_at(kind, depth, path):
    with torch.device("meta"):
        if sum(p.numel() for p in build(kind, depth).parameters()) > MOST_PARAMETERS:
            raise MemoryError("it stays too large")
    torch.manual_seed(0)
    model = build(kind, depth)
    for parameter in model.parameters():  # a bias of zeros or a gain of ones would hide a step that is left out
        if parameter.is_floating_point():
            parameter.data.add_(torch.randn_like(parameter), alpha=0.05)
    logits = logits_of(model)
    if not (np.isfinite(logits).all() and logits.std() > 0 and np.array_equal(logits, logits_of(model))):
        raise ValueError("its logits are not finite, are constant or are random")
    np.savez(path, _logits=logits, _depth=depth or 0, **{name: x.numpy() for name, x in model.state_dict().items()})


def record(kind, path):
    try:
        record_at(kind, 4, path)
    except Exception:
        record_at(kind, None, path)
    return "recorded", ""


def compare(kind, path):
    arrays = dict(np.load(path))
    expected, model = arrays.pop("_logits"), build(kind, int(arrays.pop("_depth")))
    model.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    logits = logits_of(model)
    error = np.abs(logits - expected).max() / np.abs(expected).max() if logits.shape == expected.shape else np.inf
    return "matches" if error <= TOLERANCE else "differs", f"{error:.1e}"


def in_child(task, *arguments):
    """A model that crashes, hangs or fills the memory must not end the sweep."""

    def run():
        resource.setrlimit(resource.RLIMIT_DATA, (6 << 30, 6 << 30))
        signal.alarm(180)
        try:
            sender.send(task(*arguments))
        except Exception as error:
            while error.__cause__:
                error = error.__cause__
            place = traceback.extract_tb(error.__traceback__)[-1]
            sender.send(("stops", f"{error!r:.200} at {Path(place.filename).name}:{place.lineno}"))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join()
    return receiver.recv() if receiver.poll() else ("stops", f"exit code {child.exitcode}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["record", "compare"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("types", nargs="*", help="by default all")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth model")
    options = parser.parse_intermixed_args()
    records = options.task == "record"
    if records == torch.Tensor.__module__.startswith("ctensor"):
        parser.error("record with PyTorch, and compare under ctensor-run")
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(1)
    options.folder.mkdir(exist_ok=True)
    counts = collections.Counter()
    for kind in (options.types or sorted(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES))[:: options.every]:
        path = options.folder / f"{kind}.npz"
        if records or path.exists():
            outcome, detail = in_child(record if records else compare, kind, path)
            counts[outcome] += 1
            print(f"{kind:32}{outcome:10}{detail}", flush=True)
    print(f"transformers {transformers.__version__}: {dict(counts)}")
    if records:
        return not counts["recorded"]
    return bool(counts["differs"]) or counts["matches"] < max(1, 0.9 * counts.total())


if __name__ == "__main__":
    sys.exit(main())
