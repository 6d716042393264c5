"""The ctensor-bench command. Nothing here asserts a speed."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import ctensor as ct
from ctensor.bench import _machine, _measure, _plot, _select, _timing, cli
from ctensor.bench._catalog import WORKLOADS
from ctensor.bench._libraries import PEERS, CTensor
from ctensor.bench._text import format_seconds
from ctensor.bench._workload import Kernel, Workload


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(cli, "_MAX_ROW_SECONDS", 0)
    monkeypatch.setattr(_timing, "_BATCH_SECONDS", 1e-5)
    monkeypatch.setattr(_machine, "_MAX_BUFFER_BYTES", 1 << 20)
    monkeypatch.setattr(_machine, "_FMA_SECONDS", 0)
    monkeypatch.delenv("CTENSOR_NUM_THREADS", raising=False)


def small(workload):
    return replace(workload, shape=tuple(min(n, 5 + axis) for axis, n in enumerate(workload.shape)))


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple) else (result,)


def test_rows_have_distinct_keys():
    assert len({w.key for w in WORKLOADS}) == len(WORKLOADS)


@pytest.mark.parametrize("name", PEERS)
def test_peers_compute_what_ctensor_computes(name, monkeypatch):
    pytest.importorskip(name)
    monkeypatch.setenv("PJRT_NPROC", "1")  # so that it is restored
    subject, peer = CTensor(ct.get_num_threads()), PEERS[name](1)
    for workload in {(w.kernel, w.view): small(w) for w in WORKLOADS}.values():
        inputs = subject.make_inputs(workload)
        if workload.kernel.family != "random" and (call := peer.prepare(inputs)):  # each has its own stream
            # JAX also returns the forward result.
            for ours, theirs in zip(as_tuple(subject.prepare(inputs)()), as_tuple(call()), strict=False):
                expected = np.squeeze(theirs.numpy() if name == "torch" else np.asarray(theirs))
                np.testing.assert_allclose(ours.numpy().squeeze(), expected, 1e-5, 1e-5, err_msg=workload.key)


def test_every_kernel_runs_on_every_dtype_that_it_lists():
    subject, numpy = CTensor(ct.get_num_threads()), PEERS["numpy"](1)
    for workload in {w.kernel: small(w) for w in WORKLOADS}.values():
        for dtype in workload.kernel.dtypes:
            row = replace(workload, dtype_override=dtype)
            assert _measure.measure(row, subject, ct.current_target(), [numpy], 0).same_bits, row.key


@pytest.mark.filterwarnings("ignore:var. degrees of freedom")
@pytest.mark.parametrize("shape", [(3,), (2, 3), (2, 1, 3), (2,) + (1,) * 31], ids=len)
def test_every_row_that_a_shape_selects_can_run(shape):
    subject = CTensor(ct.get_num_threads())
    for row in _select.select(shape=shape):
        assert subject.prepare(subject.make_inputs(row))() is not None, row.key


def test_a_shape_leaves_out_the_kernels_that_it_would_blow_up(monkeypatch):
    monkeypatch.setattr(_machine, "memory_bytes", lambda: 1 << 30)
    every = {w.kernel.name for w in WORKLOADS if 2 in w.kernel.ndims}
    factorisations = ("cholesky", "inv", "solve", "det", "matrix_exp", "qr", "eigh", "svd")
    for shape, left_out in [
        ((100_000, 1), {"cdist", "scores", "gaussian_sum", "attention", "causal_fwd_bwd", "decode"}),
        (
            (10, 50_000),
            {*factorisations, "matmul", "linear", "linear_float16", "linear_bfloat16", "linear_int8", "cat_many"},
        ),
    ]:
        assert every - {w.kernel.name for w in _select.select(shape=shape)} == left_out


def test_report(capsys, tmp_path):
    path, threads = tmp_path / "out.json", ct.get_num_threads()
    assert cli.main(["sum", "--shape", "6x5", "--dim", "-1", "mul_fwd_bwd", "--threads", "3", "--json", str(path)]) == 0
    assert ct.get_num_threads() == threads
    out, err = capsys.readouterr()
    assert not err
    assert out.isascii()
    assert "\x1b" not in out
    for word in (
        "CPU",
        "Target",
        "GB/s read",
        "scalar",
        "vector",
        "numpy",
        "of peak",
        "spread",
        "same bits in every row",
    ):
        assert word in out

    report = json.loads(path.read_text())
    assert (report["format"], report["version"]) == ("ctensor-bench", 1)
    assert report["libraries"]["ctensor"]["threads"] == 3
    assert report["libraries"]["numpy"]["threads"] == 1
    rows = {row["key"]: row for row in report["rows"]}
    row = rows["sum/contiguous/6x5/1/float32"]
    assert (row["shape"], row["dims"], row["bytes"], row["same_bits"]) == ([6, 5], [1], 4 * (30 + 6), True)
    assert list(row["seconds"]) == ["scalar", "vector", "numpy"]
    assert set(row["seconds"]["vector"]) == {"median", "q1", "q3", "min", "samples"}
    assert rows["sum/broadcast/6x5/1/float32"]["bytes"] == 4 * (5 + 6)
    assert "numpy" not in rows["mul_fwd_bwd/contiguous/6x5/1/float32"]["seconds"]


def test_share_of_the_peak():
    machine = replace(_machine.examine(1), read_gb_per_second=20, copy_gb_per_second=10, fma_gflops={"float32": 100})
    second = {"vector": _timing.Timing.of([1.0, 1.0])}
    add, product = _select.select(["add"])[0], _select.select(["linear"], shape=(5000, 1000))[0]
    assert _measure.Result(add, second, 10**9, 4, True).peak(machine) == (0.05, "mem")
    assert _measure.Result(add, second, 10**9, 10**9 // 3, True).peak(machine) == (0.1, "mem")
    assert _measure.Result(product, second, 10**6, 4, True).peak(machine) == (0.1, "fma")


def test_compare(capsys, tmp_path):
    path = tmp_path / "old.json"
    assert cli.main(["sqrt", "--json", str(path)]) == 0
    report = json.loads(path.read_text())

    def compare(*arguments, **seconds):
        report["rows"][0]["seconds"]["vector"].update(seconds)
        path.write_text(json.dumps(report))
        capsys.readouterr()
        return cli.main([*arguments, "--compare", str(path)]), "".join(capsys.readouterr())

    status, text = compare("sqrt", "div", min=1e-12, q1=1e-12, median=1e-12, q3=1e-12)
    assert (status, text.count("REGRESSION"), "REGRESSION sqrt/contiguous" in text) == (3, 1, True)
    assert compare("sqrt", q3=100)[0] == 0  # the old run was too noisy to tell
    status, text = compare("sqrt", min=100, q1=100, median=100)
    assert (status, "1 faster and 0 slower" in text) == (0, True)
    assert "none of the selected rows" in compare("div")[1]
    assert "with --threads 1, not 2" in compare("sqrt", "--threads", "2")[1]
    assert "is not a version 1 report" in compare("sqrt", median=0)[1]


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"format": "ctensor-bench", "version": 2}', "[" * 100_000], ids=len)
def test_compare_refuses_other_files(text, capsys, tmp_path):
    (tmp_path / "old.json").write_text(text)
    assert cli.main(["--compare", str(tmp_path / "old.json")]) == 2
    assert "is not a version 1 report" in capsys.readouterr().err


def test_plot(capsys, monkeypatch, tmp_path):
    matplotlib = pytest.importorskip("matplotlib")
    monkeypatch.setattr(_plot, "_ENOUGH_BYTES", 10_000)
    monkeypatch.setattr(_plot, "_ENOUGH_SECONDS", 1000)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert cli.main(["sum", "scores", "--plot", str(tmp_path / "plot.svg")]) == 0
    for word in ("sum, dim all", "ctensor scalar", "numpy", "memory peak", "FMA peak", "GFLOP/s"):
        assert word in (tmp_path / "plot.svg").read_text()
    assert [line.split()[2] for line in capsys.readouterr().out.splitlines() if line.startswith("sum")] == [
        "1x1024",
        "4x1024",
    ]
    assert cli.main(["--plot", str(tmp_path / "plot.txt")]) == 2

    old = str(tmp_path / "old.json")
    assert cli.main(["lt", "--json", old]) == 0
    assert cli.main(["lt", "--compare", old, "--plot", str(tmp_path / "plot.svg")]) == 0
    assert "none of the rows that were measured" in capsys.readouterr().out


def test_progress_shows_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert cli.main(["sqrt", "--peers", "none"]) == 0
    err = capsys.readouterr().err
    assert "0/1  sqrt" in err
    assert err.endswith("\r\x1b[K")


@pytest.mark.skipif(len(ct.available_targets()) < 2, reason="needs a vector target")
def test_different_bits_fail_the_run(capsys, monkeypatch):
    kernel = Kernel("map", "broken", lambda x: x + int(ct.is_devectorized()))
    monkeypatch.setattr(_select, "WORKLOADS", [Workload(kernel, "tiny", (3,))])
    with ct.devectorize():  # the command times vector mode all the same
        assert cli.main([]) == 1
    assert "DIFFERENT BITS in 1 row" in capsys.readouterr().out


def test_same_bits():
    nans = np.array([0x7FC00000, 0xFFC00001], np.uint32).view(np.float32)
    assert _measure.same_bits(nans, nans[::-1])
    assert _measure.same_bits(np.array(True), np.array(True))
    assert not _measure.same_bits(nans, np.ones(2, np.float32))
    assert not _measure.same_bits(np.array(0.0), np.array(-0.0))
    assert not _measure.same_bits(np.zeros(2), np.zeros(1))


def test_contestants_take_turns(monkeypatch):
    monkeypatch.setattr(_timing, "_BATCH_SECONDS", 0)
    log = []
    timings = _timing.race({name: _timing.Contestant(lambda name=name: log.append(name)) for name in "abc"}, 0)
    assert "".join(log) == "aabbcc" + "abc" + "acb" + "abc" + "acb" + "abc"
    assert timings["a"].samples == 5


@pytest.mark.parametrize(
    ("pattern", "kernels"),
    [("sum", {"sum"}), ("arg*", {"argmax", "argmin"}), ("to_size", {"sum_to_size"}), ("copy", {"clone", "contiguous"})],
)
def test_patterns(pattern, kernels):
    assert {w.kernel.name for w in _select.select([pattern])} == kernels


def test_a_shape_without_a_dim_runs_each_axis():
    assert [(w.shape, w.dim) for w in _select.select(["mean"], shape=(2, 3))] == [((2, 3), 0), ((2, 3), 1)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sun", "did you mean 'sum'"),
        ("--fast", "unrecognized"),
        ("--shape 3x0", "positive sizes"),
        ("--shape 9999999999x9999999999", "more memory"),
        ("--shape " + "1x" * 32 + "1", "at most 32"),
        ("scores --shape 5", "2 to 32 dims"),
        ("--json out.png --plot ./out.png", "would overwrite"),
        ("--dim x", "expected axes"),
        ("sum --shape 3x4 --dim 2", "out of range"),
        ("sum --shape 3x4 --dim 1,-1", "repeats"),
        ("sum add --dim 0", "add takes no --dim"),
        ("argmax --dim all", "single"),
        ("mean --dtype int32", "does not run on int32"),
        ("--dtype complex64", "invalid choice"),
        ("--threads 0", "positive"),
        ("--threads 99999999999999999999", "--threads"),
        ("--peers tensorflow", "unknown peer"),
        ("--peers torch", "pip install torch"),
        ("--json no/such/folder.json", "no directory"),
        ("--json .", "is a directory"),
        ("--list --json out.json", "takes no --json"),
        ("--compare no/such.json", "cannot read"),
        ("--plot out.png", "pip install matplotlib"),
        ("* --plot out.png", "at most 12 kernels"),
        ("--verify sum", "takes no PATTERN"),
        ("--verify --peers none", "takes no --peers"),
    ],
)
def test_a_bad_argument_gets_one_line(arguments, message, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert cli.main(arguments.split()) == 2
    out, err = capsys.readouterr()
    assert not out
    assert message in err
    assert err.count("\n") == 1


@pytest.mark.parametrize(
    ("seconds", "text"), [(8.5e-8, "85.0 ns"), (9.999e-7, "1.00 us"), (0.009999, "10.0 ms"), (2.5, "2.50 s")]
)
def test_format_seconds(seconds, text):
    assert format_seconds(seconds) == text


def test_runs_as_a_module():
    command = [sys.executable, "-m", "ctensor.bench", "--list"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(lines) == 1 + len(WORKLOADS)
