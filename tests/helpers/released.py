"""What users of the first release may have stored, and how each thing is used. data/released/write.py stored it.

The stored pickles name the classes and functions of this module, so those keep their names.
"""

import copy
import gzip
import pickle
from pathlib import Path

import ctensor as ct
from ctensor import nn, optim
from ctensor.nn import functional as F
from ctensor.optim import lr_scheduler
from ctensor.utils import data

FOLDER = Path(__file__).parents[1] / "data" / "released"


def stored(name):
    """A dict of plain values, among which the pickles are still bytes, so that each can fail by itself."""
    return pickle.loads(gzip.decompress((FOLDER / f"{name}.pickle.gz").read_bytes()))


def plain(value):
    """The value without any of our classes."""
    if isinstance(value, ct.Tensor):
        return value.tolist()
    if isinstance(value, dict):
        return [[key, plain(item)] for key, item in value.items()]
    return [*map(plain, value)] if isinstance(value, list | tuple) else value


def ramp(*shape):
    """Distinct values between 0 and 1."""
    count = ct.Size(shape).numel()
    return ((ct.arange(count) * 7 % count + 1) / (count + 1)).view(shape)


class Tagged(ct.Tensor):
    pass


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.activation = nn.Linear(4, 4), F.gelu
        self.register_buffer("shift", ramp(4))
        self.register_buffer("scale", ramp(4), persistent=False)
        self.register_forward_pre_hook(halve_input)
        self.register_forward_hook(double_output)

    def forward(self, x):
        return self.activation(self.inner(x)) * self.scale + self.shift


def halve_input(module, args):
    return args[0] / 2


def double_output(module, args, output):
    return output * 2


def decay(epoch):
    return 1 / (1 + epoch)


def tagged():
    x = ramp(2, 3).as_subclass(Tagged)
    x.tag = "kept"
    return x


def used_generator():
    generator = seeded()
    ct.rand(5, generator=generator)
    return generator


def seeded():
    return ct.Generator().manual_seed(11)


def compiled_in_place():
    module = nn.Linear(4, 2)
    module.compile()
    return module


def train(optimizer, steps=3):
    """Pull every parameter towards fixed values, and return the parameters."""
    params = [p for group in optimizer.param_groups for p in group["params"]]
    for _ in range(steps):
        optimizer.zero_grad()
        sum((p.float() - 3 * ramp(*p.shape)).square().sum() for p in params).backward()
        optimizer.step()
    return params


def in_mid_run(kind, dtype=ct.float32, **options):
    optimizer = kind([nn.Parameter(ramp(2, 3).to(dtype)), nn.Parameter(-ramp(4).to(dtype))], lr=0.05, **options)
    train(optimizer)
    return optimizer


def rates(scheduler, epochs=4):
    found = []
    for _ in range(epochs):
        train(scheduler.optimizer, 1)
        scheduler.step()
        found.append([*scheduler.get_last_lr(), scheduler.optimizer.param_groups[0]["lr"]])
    return found


def scheduled(kind, *args):
    scheduler = kind(in_mid_run(optim.SGD), *args)
    rates(scheduler, 3)
    return scheduler


def exercise(module):
    """Put a module through what is done to any module, and return its state."""
    repr(module)
    copy.deepcopy(module).double().eval().zero_grad()
    module.load_state_dict(module.state_dict())
    return module.state_dict()


def called_on(*inputs):
    def use(module):
        state = plain(exercise(module))
        outputs = module(*inputs)
        first = outputs[0] if isinstance(outputs, tuple) else outputs
        if first.requires_grad:
            (first * ramp(*first.shape)).sum().backward()
        return state, outputs, [p.grad for p in module.parameters()]

    return use


def stepped(optimizer):
    optimizer.load_state_dict(optimizer.state_dict())
    return train(optimizer)


def fields(*names):
    return lambda value: [getattr(value, name) for name in names]


def items(dataset):
    return [dataset[i] for i in range(len(dataset))]


def described(x):
    return x, str(x.dtype), x.stride(), x.names, x.requires_grad


def examples():
    return data.TensorDataset(ramp(6, 2), ct.arange(6))


X, LABELS, INDICES = ramp(3, 4), ct.tensor([0, 3, 1]), ct.tensor([[0, 2], [4, 1]])
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
LAYERS = {
    **dict.fromkeys(["ELU", "GELU", "Identity", "LeakyReLU", "LogSigmoid", "ReLU", "SiLU", "Sigmoid"], ()),
    **dict.fromkeys(["Dropout", "Flatten", "Softplus", "Tanh"], ()),
    **dict.fromkeys(["BatchNorm1d", "LayerNorm", "RMSNorm"], (4,)),
    **dict.fromkeys(["LogSoftmax", "Softmax"], (1,)),
    "Linear": (4, 2),
    "Unflatten": (1, (2, 2)),
}
LOSSES = {
    **dict.fromkeys(["BCELoss", "BCEWithLogitsLoss", "HuberLoss", "L1Loss", "MSELoss", "SmoothL1Loss"], 1 - X),
    **dict.fromkeys(["CrossEntropyLoss", "NLLLoss"], LABELS),
}
OPTIMIZERS = {
    "SGD": lambda dtype: in_mid_run(optim.SGD, dtype, momentum=0.9, nesterov=True),
    "Adam": lambda dtype: in_mid_run(optim.Adam, dtype, amsgrad=True),
    "AdamW": lambda dtype: in_mid_run(optim.AdamW, dtype, weight_decay=0.1),
}

# By name: how to make the object, and how to use it.
OBJECTS = {
    **{name: (lambda name=name: (X * 5).to(getattr(ct, name)).T, described) for name in DTYPES},
    "named tensor": (lambda: ct.ones(1, 2, names=("N", None), requires_grad=True), described),
    "tensor subclass": (tagged, lambda x: (x, x.tag)),
    "Parameter": (lambda: nn.Parameter(ramp(3)), described),
    "Size": (lambda: X.shape, lambda size: (size, size.numel())),
    "device": (lambda: ct.device("cpu"), fields("type", "index")),
    "device 0": (lambda: ct.device("cpu:0"), fields("type", "index")),
    "finfo": (lambda: ct.finfo(ct.bfloat16), fields("bits", "eps", "max", "min", "tiny", "resolution", "dtype")),
    "iinfo": (lambda: ct.iinfo(ct.int16), fields("bits", "max", "min", "dtype")),
    "Generator": (used_generator, lambda g: (g.initial_seed(), ct.rand(4, generator=g))),
    "max": (lambda: X.max(1), fields("values", "indices")),
    "sort": (lambda: X.sort(), fields("values", "indices")),
    "aminmax": (lambda: X.aminmax(dim=0), fields("min", "max")),
    "incompatible keys": (
        lambda: nn.Linear(1, 1).load_state_dict({"other": X}, strict=False),
        fields("missing_keys", "unexpected_keys"),
    ),
    "state_dict": (lambda: Net().state_dict(), lambda state: (state, Net().load_state_dict(state))),
    "GradcheckError": (lambda: ct.autograd.GradcheckError("why"), str),
    "RemovableHandle": (lambda: nn.ReLU().register_forward_hook(double_output), lambda handle: handle.remove()),
    **{name: (lambda name=name: getattr(nn, name)(*LAYERS[name]), called_on(X)) for name in LAYERS},
    **{name: (getattr(nn, name), called_on(X, target)) for name, target in LOSSES.items()},
    "KLDivLoss": (lambda: nn.KLDivLoss(reduction="batchmean"), called_on(-X, X)),
    "weighted loss": (lambda: nn.CrossEntropyLoss(ramp(4), label_smoothing=0.1), called_on(X, LABELS)),
    "Embedding": (lambda: nn.Embedding(5, 2, padding_idx=0), called_on(INDICES)),
    "MultiheadAttention": (lambda: nn.MultiheadAttention(4, 2), called_on(X, X, X)),
    "Sequential": (lambda: nn.Sequential(nn.Linear(4, 2), nn.Tanh()), called_on(X)),
    "module with hooks": (Net, called_on(X)),
    "Module": (nn.Module, exercise),
    "ModuleList": (lambda: nn.ModuleList([nn.Linear(4, 1)]), lambda m: (exercise(m), m[0](X))),
    "ModuleDict": (lambda: nn.ModuleDict({"a": nn.Linear(4, 1)}), lambda m: (exercise(m), m["a"](X))),
    "ParameterList": (lambda: nn.ParameterList([ramp(2), ramp(3)]), lambda m: (exercise(m), list(m))),
    "ParameterDict": (lambda: nn.ParameterDict({"a": ramp(2)}), lambda m: (exercise(m), m["a"])),
    "compiled function": (lambda: ct.compile(decay), lambda f: f(X)),
    "compiled module": (lambda: ct.compile(nn.Linear(4, 2)), called_on(X)),
    "module compiled in place": (compiled_in_place, called_on(X)),
    **{name: (lambda make=make: make(ct.float32), stepped) for name, make in OPTIMIZERS.items()},
    **{f"16-bit {name}": (lambda make=make: make(ct.float16), stepped) for name, make in OPTIMIZERS.items()},
    "StepLR": (lambda: scheduled(lr_scheduler.StepLR, 2, 0.5), rates),
    "LambdaLR": (lambda: scheduled(lr_scheduler.LambdaLR, decay), rates),
    "CosineAnnealingLR": (lambda: scheduled(lr_scheduler.CosineAnnealingLR, 10), rates),
    "TensorDataset": (examples, items),
    "Subset": (lambda: data.random_split(examples(), [4, 2], seeded())[0], items),
    "ConcatDataset": (lambda: data.ConcatDataset([examples(), examples()]), items),
    "SequentialSampler": (lambda: data.SequentialSampler(range(5)), list),
    "RandomSampler": (lambda: data.RandomSampler(range(9), generator=used_generator()), list),
    "SubsetRandomSampler": (lambda: data.SubsetRandomSampler([2, 3, 5, 7], used_generator()), list),
    "WeightedRandomSampler": (lambda: data.WeightedRandomSampler([1, 2, 3], 9, generator=used_generator()), list),
    "BatchSampler": (lambda: data.BatchSampler(data.RandomSampler(range(7)), 3, True), list),
    "DataLoader": (lambda: data.DataLoader(examples(), 4, shuffle=True, generator=used_generator()), list),
    "DataLoader without batches": (lambda: data.DataLoader(examples(), None), list),
}


def used(name, value):
    ct.manual_seed(3)
    return plain(OBJECTS[name][1](value))


def two_passes(iterable):
    return list(iterable), list(iterable)


def ends(iterable):
    drawn = list(iterable)
    return drawn[:8], drawn[-8:], sum(position * value for position, value in enumerate(drawn))


# Each takes a generator, or None for the default one.
STREAMS = {
    "RandomSampler": lambda g: two_passes(data.RandomSampler(range(20), generator=g)),
    "RandomSampler, longer than its data": lambda g: two_passes(data.RandomSampler(range(7), False, 17, g)),
    "RandomSampler with replacement": lambda g: two_passes(data.RandomSampler(range(20), True, 45, g)),
    "RandomSampler with replacement, long": lambda g: ends(data.RandomSampler(range(1000), True, 200_003, g)),
    "RandomSampler with replacement, left early": lambda g: next(iter(data.RandomSampler(range(99), True, 200_003, g))),
    "SubsetRandomSampler": lambda g: two_passes(data.SubsetRandomSampler(range(5, 25), g)),
    "WeightedRandomSampler": lambda g: two_passes(data.WeightedRandomSampler(range(1, 9), 20, True, g)),
    "WeightedRandomSampler without replacement": lambda g: list(data.WeightedRandomSampler(range(1, 9), 6, False, g)),
    "random_split": lambda g: [list(part.indices) for part in data.random_split(range(20), [0.7, 0.3], g)],
    "DataLoader": lambda g: two_passes(data.DataLoader(examples(), 4, shuffle=True, generator=g)),
    "DataLoader in order": lambda g: list(data.DataLoader(range(5), 2, generator=g)),
    "dropout": lambda g: [F.dropout(ct.ones(40, dtype=dtype)) for dtype in (ct.float32, ct.float64, ct.bfloat16)],
    "dropout of a transpose": lambda g: F.dropout(ct.ones(5, 8).T, 0.75),
    "Dropout in place": lambda g: nn.Dropout(0.75, inplace=True)(ct.ones(40)),
    "dropout in attention": lambda g: F.scaled_dot_product_attention(*ct.zeros(2, 1, 8, 8), ct.eye(8)[None], None, 0.5),
    "first weights": lambda g: [m.state_dict() for m in (nn.Linear(3, 2), nn.Embedding(3, 2))],
    "first weights of attention": lambda g: nn.MultiheadAttention(2, 1).state_dict(),
}


def drawn(name):
    """What a stream gives from each kind of generator, and where it leaves both."""
    found = []
    for generator in (None, seeded()):
        ct.manual_seed(7)
        found += [STREAMS[name](generator), ct.rand(2, generator=generator), ct.rand(2)]
    return plain(found)


def new_run(dtype):
    model = nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Dropout(0.25), nn.Linear(6, 2)).to(dtype)
    optimizer = optim.AdamW(model.parameters(), lr=0.02, eps=1e-4)
    return {"model": model, "optimizer": optimizer, "scheduler": lr_scheduler.StepLR(optimizer, 3, 0.5)}


def go_on(run, steps=4):
    """Train on random batches, and return the weights."""
    model, optimizer, scheduler = run.values()
    for _ in range(steps):
        x = ct.randn(8, 4)
        optimizer.zero_grad()
        (model(x.to(model[0].weight.dtype)).float() - x[:, :2]).square().sum().backward()
        optimizer.step()
        scheduler.step()
    return plain(list(model.parameters()))
