"""The examples against independent references. Needs the `examples` extra, PyTorch, transformers and one download."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from statsmodels.duration.hazard_regression import PHReg
from transformers import GPT2LMHeadModel

import ctensor as ct

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
sys.path.insert(0, str(EXAMPLES))

import cox  # noqa: E402
import digits  # noqa: E402
import digits_conv  # noqa: E402
import gaussian_process  # noqa: E402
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


def test_gaussian_process():
    t, y = gaussian_process.load()
    scales, times = gaussian_process.fit(t, y), ct.linspace(1950, 2010, 50, dtype=t.dtype)
    a, trend, b, width, c, wiggle, noise = scales.tolist()
    kernel = a**2 * kernels.RBF(trend) + b**2 * kernels.ExpSineSquared(width, 1, periodicity_bounds="fixed")
    kernel += c**2 * kernels.Matern(wiggle, nu=0.5) + kernels.WhiteKernel(noise**2)
    model = GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(t.numpy()[:, None], (y - y.mean()).numpy())
    expected_mean, expected_deviation = model.predict(times.numpy()[:, None], return_std=True)
    mean, deviation = gaussian_process.predict(t, y, scales, times)
    np.testing.assert_allclose((mean - y.mean()).numpy(), expected_mean, rtol=0, atol=1e-6)
    np.testing.assert_allclose(deviation.numpy(), expected_deviation, rtol=0, atol=1e-6)
    likelihood, slopes = model.log_marginal_likelihood(model.kernel_.theta, eval_gradient=True)
    assert gaussian_process.log_likelihood(t, y, scales).item() == pytest.approx(likelihood, abs=1e-6)
    assert abs(slopes).max() < 0.2  # the fit has reached the top


def test_gaussian_process_as_a_script(tmp_path):
    output_of("gaussian_process.py", "--plot", tmp_path / "co2.png")
    assert (tmp_path / "co2.png").read_bytes().startswith(b"\x89PNG")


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
