"""Wrote the files in this folder, with the build of commit 7e9fce2: `python -m data.released.write`, in tests/.

They stand for what users have stored, so never write them again with a later build.
"""

import contextlib
import gzip
import pickle

from helpers.public import public_objects
from helpers.released import FOLDER, OBJECTS, STREAMS, drawn, go_on, new_run, used

import ctensor as ct
from ctensor.bench.cli import main as bench


def store(name, content):
    (FOLDER / f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(content, 4), mtime=0))


def references():
    """Whatever is pickled by its name, if this build can load it again."""
    found = {}
    for path, value in public_objects().items():
        with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError):
            if getattr(value, "__module__", "").startswith("ctensor") or isinstance(value, ct.dtype):
                content = pickle.dumps(value, 4)
                if pickle.loads(content) is value:
                    found[path] = content
    return found


def objects():
    """Each object in an old protocol and in the newest, and what using it gives."""
    found = {}
    for name, (make, _) in OBJECTS.items():
        ct.manual_seed(0)
        value = make()
        pickles = [pickle.dumps(value, protocol) for protocol in (2, 5)]
        found[name] = pickles, used(name, pickle.loads(pickles[0]))
    return found


def checkpoint():
    """Runs in mid-course, and the weights that they went on to."""
    found = {}
    for dtype in ("float32", "float16", "bfloat16"):
        ct.manual_seed(0)
        run = new_run(getattr(ct, dtype))
        go_on(run)
        state = {name: part.state_dict() for name, part in run.items()} | {"rng": ct.get_rng_state()}
        found[dtype] = pickle.loads(pickle.dumps(state)) | {"later weights": go_on(run)}
    return found


if __name__ == "__main__":
    store("references", references())
    store("objects", objects())
    store("streams", {name: drawn(name) for name in STREAMS})
    ct.save(checkpoint(), FOLDER / "checkpoint.safetensors")
    bench(["sum", "--shape", "100x64", "--dim", "0", "--json", str(FOLDER / "report.json")])
