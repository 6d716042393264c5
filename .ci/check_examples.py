"""The examples against independent references. Needs the `examples` extra, PyTorch, transformers and one download."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from statsmodels.duration.hazard_regression import PHReg
from transformers import GPT2LMHeadModel

import ctensor as ct

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
sys.path.insert(0, str(EXAMPLES))

import cox  # noqa: E402
import digits  # noqa: E402
import digits_conv  # noqa: E402
import gpt2  # noqa: E402

MODEL = "distilbert/distilgpt2"
PROMPT = "Alan Turing theorized that computers would one day become"


def output_of(script, *arguments):
    return subprocess.check_output([sys.executable, EXAMPLES / script, *arguments], text=True)


def test_digits():
    assert digits.main() >= 0.96


def test_digits_conv():
    assert digits_conv.main() >= 0.97


@pytest.mark.parametrize("days_per_unit", [1, 30], ids=["few ties", "many ties"])
def test_cox(days_per_unit):
    x, days, died = cox.load()
    times = days // days_per_unit
    expected = PHReg(times.numpy(), x.numpy(), died.numpy(), ties="breslow").fit().params
    np.testing.assert_allclose(cox.fit(x, times, died).numpy(), expected, rtol=0, atol=1e-4)


def test_cox_as_a_script():
    assert "hazard ratio" in output_of("cox.py")


@pytest.fixture(scope="module")
def reference():
    return GPT2LMHeadModel.from_pretrained(MODEL).eval()


@pytest.fixture(scope="module")
def loaded():
    return gpt2.load(MODEL)


@ct.no_grad()
def test_gpt2_logits(reference, loaded):
    model, tokenizer = loaded
    tokens = tokenizer.encode(PROMPT).ids
    expected = reference(torch.tensor([tokens])).logits[0].detach().numpy()
    for stride in (len(tokens), 4, 1):
        cache = model.new_cache(len(tokens))
        states = ct.cat([model(tokens[i : i + stride], cache, i) for i in range(0, len(tokens), stride)])
        np.testing.assert_allclose(model.logits(states).numpy(), expected, rtol=0, atol=1e-3)


def test_gpt2_greedy_text_from_a_folder(reference, loaded):
    _, tokenizer = loaded
    tokens = reference.generate(torch.tensor([tokenizer.encode(PROMPT).ids]), max_new_tokens=40, do_sample=False)
    folder = Path(hf_hub_download(MODEL, "config.json")).parent
    assert output_of("gpt2.py", PROMPT, "--model", folder, "--tokens", "40") == tokenizer.decode(tokens[0].tolist())
