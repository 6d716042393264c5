"""One case: a few calls that share their tensors, each of which must give a sound result or a clear error."""

import contextlib
import functools
import inspect
import operator
import random
import reprlib
import signal

from helpers.public import parameters, public_objects
from samples import OPS

import ctensor as ct
from fuzz.hostile import Refusal
from fuzz.values import Values

CLEAR = (TypeError, ValueError, IndexError, RuntimeError, OverflowError, MemoryError, BufferError, Refusal)
CLEAR += (AssertionError,)  # with a message, where PyTorch raises one
CLEAR += (ImportError,) * (not ct.distributed.is_available())
# Classes and these functions take whatever has the right attributes, as PyTorch's do.
DUCK_TYPED = ("distributions.", "utils.", "nn.utils.", "nn.init.", "save", "load")
CLEAR_FROM_OBJECTS = (*CLEAR, AttributeError, KeyError, OSError)
SLOW_SECONDS = 0.03  # of CPU time; then a signal interrupts the call
STUCK_SECONDS = 10  # then a signal ends the process
READ_LIMIT = 200_000  # elements


class Interrupted(BaseException):
    pass


class Finding(BaseException):
    pass


def interrupt(*_):
    raise Interrupted


def access(name):
    """A function that reads or assigns an attribute of a tensor."""
    return lambda input, *other: setattr(input, name, other[0]) if other else getattr(input, name)


def find_targets():
    """What is called, by name. Methods of other classes are reached through objects."""
    targets = {}
    objects = public_objects()
    for path, value in objects.items():
        owner, _, name = path.rpartition(".")
        if owner == "Tensor" and not callable(value):
            targets[path] = access(name)
        elif callable(value) and (owner == "Tensor" or owner not in objects):
            targets[path] = value
    # To `broadcast`, `src` is a rank and not a tensor.
    targets["distributed.broadcast"] = lambda tensor, rank: ct.distributed.broadcast(tensor, rank)
    targets["Tensor.__getitem__"] = lambda input, key: input[key]
    targets["Tensor.__setitem__"] = lambda input, key, other: operator.setitem(input, key, other)
    shortest_paths = {id(targets[path]): path for path in sorted(targets, key=len, reverse=True)}
    return [(path, targets[path]) for path in sorted(shortest_paths.values())]


TARGETS = find_targets()
ATTRIBUTES = {f"Tensor.{name}" for name in dir(ct.Tensor) if not callable(getattr(ct.Tensor, name))}
INDEXING = [target for target in TARGETS if target[0].endswith("etitem__")]


def draw_arguments(function, values):
    args, kwargs = [], {}
    listed = parameters(function)
    if listed is None:
        return [values.wild() for _ in range(values.pick(0, 1, 2))], kwargs
    by_position = True
    for parameter in listed:
        name, kind = parameter.name, parameter.kind
        if kind is parameter.VAR_POSITIONAL:
            drawn = values.argument(values.pick("dim", "other", "key", "shape") if name == "args" else name)
            args += drawn if type(drawn) in (list, tuple) and values.chance(0.7) else [drawn]
        elif kind is parameter.VAR_KEYWORD:
            name = values.pick("dtype", "requires_grad", "names", "device", "A")
            kwargs |= {name: values.argument(name)} if values.chance(0.3) else {}
        elif parameter.default is not parameter.empty and values.chance(
            0.85 if kind is parameter.KEYWORD_ONLY else 0.4
        ):
            by_position = False
        elif kind is parameter.KEYWORD_ONLY or not by_position:
            kwargs[name] = values.argument(name)
        else:
            args.append(values.argument(name))
    if values.chance(0.03):
        kwargs["out"] = values.pick(values.tensor, values.tensors)()
    return args, kwargs


def draw_sample(values):
    """A valid call from the table of samples, with some of its tensors and arguments replaced."""
    op = values.pick(*OPS)
    call = values.pick(*op.all_calls)
    tensors = [ct.from_numpy(array) for array in call.arrays(values.pick(*op.dtypes))]
    stretched = {values.pick(1, *x.shape): values.pick(0, 1, 65, 1025, 2**31, 2**40, 2**60) for x in tensors[:1]}
    if values.chance(0.6):
        values.usual_shape = list(tensors[0].shape) if tensors else []
        shapes = [[stretched.get(size, size) for size in x.shape] for x in tensors]
        tensors = [values.laid_out(shape, x.dtype) for shape, x in zip(shapes, tensors, strict=True)]
    args, kwargs = call.bind([values.decorated(x) for x in tensors])

    def mutate(value):
        return values.pick(values.wild, lambda: values.disguised(value))() if values.chance(values.wildness) else value

    spelling = values.pick(*op.spellings())
    mutated = [*map(mutate, args)]
    if op.via and not any(map(tensors_in, mutated)):  # an operator would be Python's own
        mutated = args
    return op.name, spelling, mutated, {name: mutate(value) for name, value in kwargs.items()}, op.via


def tensors_in(value):
    if isinstance(value, ct.Tensor):
        return [value]
    return [x for x in value[:8] if isinstance(x, ct.Tensor)] if isinstance(value, list | tuple) else []


def contents(x):
    return x.shape, x.stride(), x.dtype, x.names, not x.is_meta and 0 < x.numel() < 100 and repr(x.tolist())


class Describer(reprlib.Repr):
    def repr_Tensor(self, x, level):
        marks = " grad" * x.requires_grad + " named" * x.has_names() + " meta" * x.is_meta
        return f"<{x.dtype} {tuple(x.shape)} by {x.stride()}{marks}>"


class Case:
    """`log` is told each call before it is made, so that a crash can be traced to it."""

    def __init__(self, seed, log):
        self.values, self.log = Values(random.Random(seed)), log
        self.calls = self.results = self.interrupts = 0

    def run(self):
        values = self.values
        ct.manual_seed(0)
        with ct.use_target(values.pick(*ct.available_targets())), ct.enable_grad():
            for _ in range(values.pick(1, 2, 4)):
                if values.chance(0.35):
                    name, function, args, kwargs, is_composed = draw_sample(values)
                else:
                    name, function = values.pick(*(INDEXING if values.chance(0.08) else TARGETS))
                    args, kwargs = draw_arguments(function, values)
                    is_composed = inspect.isclass(function) or name.startswith(DUCK_TYPED) or name in ATTRIBUTES
                lacks_self = name.startswith("Tensor.") and not (args and isinstance(args[0], ct.Tensor))
                clear = CLEAR_FROM_OBJECTS if is_composed or lacks_self else CLEAR
                if values.chance(0.1) and not inspect.isclass(function):
                    name, function = f"compiled {name}", self.compiled(function)
                if "distributed." in name and values.chance(0.8):
                    join_alone()
                self.use(self.call(name, function, args, kwargs, clear))

    def compiled(self, function):
        """Puts the call between ops that can be fused with it, and an index that can be lifted over it."""
        key = self.values.pick(..., 0, slice(1, None), self.values.key())
        scale = self.values.pick(lambda x: x, lambda x: x * 2 if isinstance(x, ct.Tensor) else x)

        @ct.compile
        def program(*args, **kwargs):
            return [scale(y)[key] for y in tensors_in(function(*map(scale, args), **kwargs))]

        return lambda *args, **kwargs: program(*args, **kwargs) and program(*args, **kwargs)

    def call(self, name, function, args=(), kwargs=None, clear=CLEAR):
        """The result, or None after a clear error."""
        kwargs, describe = kwargs or {}, Describer().repr
        self.log(name, ", ".join([*map(describe, args), *(f"{k}={describe(v)}" for k, v in kwargs.items())]))
        watched = [x for value in (*args, *kwargs.values()) if type(value) is not list for x in tensors_in(value)]
        before = list(map(contents, watched))
        self.calls += 1
        signal.setitimer(signal.ITIMER_VIRTUAL, STUCK_SECONDS)
        try:
            try:
                signal.setitimer(signal.ITIMER_PROF, SLOW_SECONDS, 0.2)
                result = function(*args, **kwargs)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
            self.results += 1
            return result
        except Interrupted:
            self.interrupts += 1
        except Exception as error:
            if not isinstance(error, clear) or not (str(error) or isinstance(error, MemoryError | NotImplementedError)):
                raise Finding(f"unclear {type(error).__name__}: {error}") from error
            is_one_op = clear is CLEAR and not name.startswith("compiled") and not self.values.meddled
            if is_one_op and list(map(contents, watched)) != before:
                raise Finding(f"changed a tensor, and raised {error!r}") from error
        finally:
            restore_settings()
        return None

    def use(self, result):
        """Read the result, differentiate it, and keep it for the next call. An object has a method called."""
        values = self.values
        if type(result).__module__.startswith("ctensor") and not isinstance(result, ct.Tensor | tuple):
            names = [name for name in dir(result) if name[0] != "_" or name in ("__call__", "__getitem__", "__len__")]
            name = "forward" if "forward" in names and values.chance(0.7) else values.pick("__repr__", *names)
            method = self.call(name, functools.partial(getattr, result, name), clear=CLEAR_FROM_OBJECTS)
            if callable(method):
                name = f"{type(result).__name__}.{name}"
                result = self.call(name, method, *draw_arguments(method, values), CLEAR_FROM_OBJECTS)
        for y in tensors_in(result)[:2]:
            values.pool.append(y)
            if y.numel() < READ_LIMIT:
                self.call("read", values.pick(*[ct.clone] * 9, repr), [y])
            if y.requires_grad:
                leaves = [x for x in values.pool if x.requires_grad and x.is_leaf]
                self.call("differentiate", differentiate, [y, leaves, values.chance(0.3)])


def differentiate(y, leaves, twice):
    gradients = ct.autograd.grad(y, leaves, y.new_ones(()).expand(y.shape), create_graph=twice, allow_unused=True)
    for gradient in gradients:
        if gradient is not None and gradient.requires_grad:
            gradient.sum().backward(retain_graph=True)


def join_alone():
    """Make a group of one rank, if MPI is installed. It starts in the child process, so no fork follows it."""
    with contextlib.suppress(ImportError):
        ct.distributed.init_process_group()


def restore_settings():
    if ct.distributed.is_initialized():
        ct.distributed.destroy_process_group()
    ct.set_num_threads(1)
    ct.set_default_dtype(ct.float32)
    ct.set_default_device(None)
    ct.set_printoptions(profile="default")
    ct.set_grad_enabled(True)
    ct.autograd.set_detect_anomaly(False)
    with contextlib.suppress(RuntimeError):
        ct.set_devectorize(False)
