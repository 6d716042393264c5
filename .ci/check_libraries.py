"""`check_libraries.py PYTHON CASE...`: the cases of libraries.py give the same under the alias as on PyTorch.

This interpreter has PyTorch. PYTHON is one with ctensor and the libraries, and without PyTorch.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

IMAGE_LOGITS = ("resnet", "vit")


def results_of(command, cases):
    with tempfile.NamedTemporaryFile() as file:
        subprocess.run([*command, Path(__file__).with_name("libraries.py"), file.name, *cases], check=True)
        return json.load(file)


def main(python, *cases):
    subprocess.run([python, "-c", "import importlib.util as u; assert not u.find_spec('torch')"], check=True)
    expected, actual = results_of([sys.executable], cases), results_of([python, "-m", "ctensor.run"], cases)
    assert (expected["library"], actual["library"]) == ("torch", "ctensor")
    for case in cases:
        if isinstance(expected[case], str):
            assert actual[case] == expected[case], (case, actual[case], expected[case])
            print(f"{case}: the same text, {actual[case]!r}")
        else:
            tolerances = {"rtol": 0, "atol": 1e-4} if case in IMAGE_LOGITS else {"rtol": 1e-4, "atol": 2e-5}
            np.testing.assert_allclose(actual[case], expected[case], err_msg=case, **tolerances)
            print(f"{case}: differs by at most {np.abs(np.subtract(actual[case], expected[case])).max():.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
