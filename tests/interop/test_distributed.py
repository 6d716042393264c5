"""`ct.distributed`, on local ranks."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest
from helpers.running import output_of, run_python

import ctensor as ct

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "digits_distributed.py"
PRELUDE = """
        import sys, numpy as np, ctensor as ct, ctensor.distributed as dist
        dist.init_process_group("mpi")
        rank, size = dist.get_rank(), dist.get_world_size()
"""


@pytest.fixture
def ranks():
    """The `launcher` that starts so many processes."""
    pytest.importorskip("mpi4py")
    mpiexec = shutil.which("mpiexec", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()]))
    if not mpiexec:
        pytest.skip("needs mpiexec")
    return lambda count: [mpiexec, "-n", str(count)]


def test_calls_without_a_group_and_unsupported_arguments_are_refused():
    dist, x = ct.distributed, ct.ones(2)
    assert not dist.is_initialized()
    for call in (dist.get_rank, dist.barrier, dist.destroy_process_group, lambda: dist.all_reduce(x)):
        with pytest.raises(ValueError, match="init_process_group"):
            call()
    with pytest.raises(ValueError, match="nccl"):
        dist.init_process_group("nccl")
    with pytest.raises(NotImplementedError):
        dist.all_reduce(x, async_op=True)


def test_mpi_is_needed_only_to_join_a_group():
    code = """
        import sys, ctensor as ct
        sys.modules["mpi4py"] = None
        print(ct.distributed.is_available())
        ct.distributed.init_process_group()
    """
    process = run_python(code)
    assert process.stdout.strip() == "False"
    assert "pip install mpi4py" in process.stderr.rpartition("ImportError")[2]


def test_collectives_on_three_ranks(ranks):
    code = """
        import functools, os
        sys.path.append(os.environ["TESTS"])
        from helpers.compare import assert_same_bits
        from helpers.data import DTYPES

        def refused(call, *args):
            try:
                call(*args)
            except (RuntimeError, ValueError) as error:
                return str(error)

        dist._PIECE, Op = 16, dist.ReduceOp
        rng = np.random.default_rng(0)
        for dtype in DTYPES:
            for shape in [(), (0, 2), (5, 7)]:
                arrays = rng.uniform(0, 5, (size, *shape)).astype(dtype)
                for op, f in [(Op.SUM, np.add), (Op.PRODUCT, np.multiply), (Op.MIN, np.minimum), (Op.MAX, np.maximum)]:
                    x = ct.from_numpy(np.array(arrays[rank], order="F"))
                    dist.all_reduce(x, op)
                    wide = arrays.astype("float32" if dtype == "float16" else dtype)
                    assert_same_bits(x, np.array(functools.reduce(f, wide)).astype(dtype))
                x = ct.from_numpy(np.array(arrays[rank], order="F"))
                dist.broadcast(x, 1)
                assert_same_bits(x, np.array(arrays[1]))

        x = ct.tensor([[1e8, -1e8, 1], [1, 1e8, -1e8]])[:, rank]  # only rank order gives this
        dist.all_reduce(x)
        assert x.tolist() == [1, 0]
        x = ct.full((2,), rank, dtype=ct.bfloat16, names=("C",), requires_grad=True)
        dist.all_reduce(x, Op.AVG)
        assert (x.tolist(), x.names, x.is_leaf) == ([1, 1], ("C",), True)

        assert "(2,)" in refused(dist.all_reduce, ct.ones(2 + rank))
        assert "barrier" in (refused(dist.barrier) if rank else refused(dist.broadcast, x, 0))
        assert refused(dist.broadcast, x, 3) and refused(dist.all_reduce, ct.arange(2), Op.AVG)
        assert refused(dist.init_process_group)
        assert "barrier" in refused(ct.compile(lambda x: (dist.barrier(), x + 1)[1], fullgraph=True), x)

        model = ct.nn.ModuleList([ct.nn.Linear(2, 3), ct.nn.Linear(2, 1).double(), ct.nn.Linear(2, 1)])
        model[0](ct.full((2,), float(rank))).sum().backward()
        if rank == 1:
            model[1](ct.full((2,), 6.0).double()).backward()
        dist.average_gradients(model)
        assert [layer.weight.grad.tolist() for layer in model[:2]] == [[[1, 1]] * 3, [[2, 2]]]
        assert model[2].weight.grad is None

        dist.destroy_process_group()
        sys.stdout.write(f"{rank}/{size}/{dist.is_initialized()} ")
    """
    output = output_of(PRELUDE + code, launcher=ranks(3), TESTS=str(Path(__file__).parents[1]))
    assert sorted(output.split()) == ["0/3/False", "1/3/False", "2/3/False"]


def test_a_result_that_fits_neither_overflows_nor_is_rounded_on_the_way(ranks):
    code = """
        def reduced(values, op, dtype):
            x = ct.tensor([values[rank], 1], dtype=dtype)
            dist.all_reduce(x, op)
            assert x[1] == (3 if op is Op.SUM else 1)
            return x[0].item()

        Op = dist.ReduceOp
        for dtype, exponent in [(ct.float16, 15), (ct.bfloat16, 127), (ct.float32, 127), (ct.float64, 1023)]:
            big = 2.0**exponent
            assert reduced([big, big, big], Op.AVG, dtype) == big, dtype
            assert reduced([big, big, -big], Op.SUM, dtype) == big, dtype
            assert reduced([big, big, big], Op.SUM, dtype) == reduced([1, ct.inf, 1], Op.AVG, dtype) == ct.inf
            if dtype != ct.float64:
                assert reduced([big, big, 1 / big], Op.PRODUCT, dtype) == big, dtype
                assert reduced([1 / big, 1 / big, big], Op.PRODUCT, dtype) == 1 / big, dtype
        assert reduced([256, 1, 1], Op.SUM, ct.bfloat16) == 258

        model = ct.nn.Linear(1, 1).half()
        model.weight.grad = ct.full_like(model.weight, 40000)
        dist.average_gradients(model)
        sys.stdout.write(f"{model.weight.grad.item()} ")
    """
    assert output_of(PRELUDE + code, launcher=ranks(3)).split() == ["40000.0"] * 3


@pytest.mark.parametrize(
    ("failure", "other", "message"),
    [
        ("1 / 0", "time.sleep(1000)", "ZeroDivisionError"),
        ("1 / 0", "dist.barrier()", "ZeroDivisionError"),
        ("sys.exit()", "dist.barrier()", "rank 1 is at its exit"),
    ],
)
def test_a_rank_that_fails_ends_the_job(ranks, failure, other, message):
    process = run_python(f"{PRELUDE}        import time; {failure} if rank else {other}", launcher=ranks(2))
    assert process.returncode != 0
    assert message in process.stderr
    assert process.stderr.count("Traceback") == 1


def test_a_traceback_outlives_a_launcher_that_is_slow_to_relay_it(ranks):
    code = """
        import io, os, threading
        sys.stderr = io.StringIO()
        if rank:
            sys.stdout.close()
            sys.stderr.flush = lambda: threading.Timer(0.05, os.write, [2, sys.stderr.getvalue().encode()]).start()
        1 / 0 if rank else dist.barrier()
    """
    assert "ZeroDivisionError" in run_python(PRELUDE + code, launcher=ranks(2)).stderr


def test_an_exception_after_leaving_ends_that_rank_only(ranks):
    code = """
        import time
        dist.destroy_process_group()
        time.sleep(0.5) if rank == 0 else 1 / 0
        print("saved")
    """
    process = run_python(PRELUDE + code, launcher=ranks(2))
    assert (process.stdout.split(), process.returncode != 0) == (["saved"], True)
    assert "ZeroDivisionError" in process.stderr


def test_a_job_from_another_launcher_is_refused(ranks):
    code = """
        import os, pytest, ctensor.distributed as dist
        from mpi4py import MPI
        for name in ("WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"):
            os.environ.update({"RANK": "1", name: "2"})
            with pytest.raises(ValueError, match=f"{name} is 2.*mpiexec -n 2"):
                dist.init_process_group()
            dist.init_process_group(world_size=1)
            dist.destroy_process_group()
            os.environ[name] = "1"
        dist.init_process_group()
        print(dist.get_world_size())
    """
    assert output_of(code) == "1"
    assert output_of(PRELUDE + "        sys.stdout.write(str(size))", launcher=ranks(2), WORLD_SIZE="4") == "22"


def test_gathering_and_data_parallel_training(ranks):
    code = """
        import copy, pytest
        dist._PIECE = 4
        x = (ct.arange(6) + 10 * rank).view(2, 3).t()
        dist.all_gather(parts := [ct.empty_like(x) for _ in range(2)], x)
        dist.all_gather_into_tensor(whole := x.new_empty(6, 2), x)
        dist.all_gather_object(objects := [None, None], {"rank": rank})
        assert ct.equal(ct.cat(parts), whole) and ct.equal(whole, ct.cat([x - 10 * rank, x + 10 - 10 * rank]))
        assert objects == [{"rank": 0}, {"rank": 1}]
        with pytest.raises(RuntimeError, match="do not suit"):
            dist.all_gather(parts[rank:], x)

        class Model(ct.nn.Sequential):
            def forward(self, x, owner):
                return self[2](x) if owner else self[1](self[0](x))  # each rank leaves some parameters unused

        def made(seed):
            ct.manual_seed(seed)
            return Model(ct.nn.Linear(2, 2), ct.nn.BatchNorm1d(2), ct.nn.Linear(2, 2))

        def accumulate(model, owner, step):
            model(ct.arange(8.0).view(4, 2).sin() * (owner + step + 1), owner).exp().sum().backward()

        wrapped, alone = ct.nn.parallel.DistributedDataParallel(made(rank)), made(0)
        assert list(ct.utils.data.DistributedSampler(range(4), shuffle=False)) == [rank, rank + 2]
        for _ in range(2):
            with wrapped.no_sync():
                accumulate(wrapped, rank, 0)
            assert wrapped.module[0 if rank else 2].weight.grad is None
            accumulate(wrapped, rank, 1)
            for owner, step in np.ndindex(2, 2):
                accumulate(alone, owner, step)
            for p, q in zip(wrapped.parameters(), alone.parameters()):
                assert ct.equal(p.grad, q.grad / 2)
                q.data -= 0.01 * p.grad
                p.data -= 0.01 * p.grad
                p.grad = q.grad = None
            wrapped = copy.deepcopy(wrapped)
        with ct.no_grad():
            wrapped.eval()(ct.ones(1, 2), 0)
        assert ct.equal(wrapped.module[1].running_var, alone[1].running_var)
        sys.stdout.write("done")
    """
    assert output_of(PRELUDE + code, launcher=ranks(2)) == "donedone"


def test_two_ranks_train_to_the_same_bits_as_one_process_that_accumulates(ranks):
    pytest.importorskip("sklearn")
    code = f"import runpy, sys; sys.argv[1:] = {{}}; runpy.run_path({str(EXAMPLE)!r}, run_name='__main__')"
    together = output_of(code.format([]), launcher=ranks(2), CTENSOR_NUM_THREADS="1")
    assert together == output_of(code.format(["--accumulate", "2"]))
    assert int(together.split()[2]) >= 0.95 * 449
