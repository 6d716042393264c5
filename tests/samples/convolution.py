"""Convolutions, and patches."""

from helpers.convolution import convolve, convolve_transposed, fold, unfold
from helpers.data import FLOATS, NUMBERS

from samples.spec import Call, Fails, Op, T


def layer(name, reference, calls, errors, **options):
    def function(library, *args, **kwargs):
        return getattr(library.nn.functional, name)(*args, **kwargs)

    dtypes = ("int64", *FLOATS) if "transpose" in name else NUMBERS
    return Op(name, reference, calls, errors, via=function, dtypes=dtypes, eps=16, keeps_zero=False, **options)


def refused(*args, **kwargs):
    return Fails(RuntimeError, *args, **kwargs)


OPS = [
    layer("conv1d", convolve,
          [Call(T(2, 2, 5), T(3, 2, 2), T(3)), Call(T(2, 6), T(2, 1, 3), padding="same", groups=2),
           Call(T(1, 2, 6), T(4, 1, 3), None, 2, 1, 1, 2)],
          [refused(T(1, 3, 5), T(2, 2, 2)), refused(T(1, 2, 2), T(2, 2, 3)), refused(T(1, 2, 5), T(2, 2, 2), T(3)),
           refused(T(1, 2, 5), T(2, 2, 2), stride=0), refused(T(1, 2, 5), T(2, 2, 2), stride=2, padding="same")],
          beyond_torch=[Call(T(2, 6), T(2, 2, 2), dilation=3)]),  # which it refuses for small integers
    layer("conv2d", convolve,
          [Call(T(2, 2, 3, 3), T(2, 2, 2, 2), T(2), (1, 2), (0, 1))],
          [refused(T(1, 4, 3, 3), T(3, 2, 1, 1), groups=2), refused(T(3, 3), T(1, 1, 1, 1)),
           refused(T(1, 1, 3, 3), T(1, 1, 1, 1), padding=-1), refused(T(1, 1, 3, 3), T(1, 1, 1, 1), stride=(1, 1, 1))]),
    layer("conv3d", convolve, [Call(T(1, 2, 2, 3, 2), T(2, 2, 2, 1, 2), T(2), padding=(1, 0, 0))],
          [refused(T(1, 1, 2, 2, 2), T(1, 1, 1, 1, 1), groups=0)]),
    layer("conv_transpose1d", convolve_transposed,
          [Call(T(1, 2, 3), T(2, 1, 2), T(1)), Call(T(2, 2, 3), T(2, 3, 3), T(3), 2, 1, 1),
           Call(T(2, 3), T(2, 1, 2), T(2), 3, groups=2, dilation=2)],
          [refused(T(1, 3, 5), T(2, 2, 2)), refused(T(1, 2, 5), T(2, 2, 2), output_padding=1)]),
    layer("conv_transpose2d", convolve_transposed, [Call(T(1, 2, 2, 3), T(2, 2, 2, 3), T(2), (1, 2), (0, 1))],
          [refused(T(1, 1, 2, 2), T(1, 1, 2, 2), padding=3)]),
    layer("conv_transpose3d", convolve_transposed, [Call(T(1, 2, 2, 1, 2), T(2, 1, 2, 2, 1), T(1), 2)],
          [refused(T(1, 1, 2, 2, 2), T(1, 1, 2, 2))]),
    Op("nn.functional.unfold", unfold,
       [Call(T(2, 2, 3, 4), 2), Call(T(2, 4, 3), (2, 1), (2, 1), 1, (1, 2))],
       [refused(T(1, 1, 1, 3, 4), 2), refused(T(1, 3, 4), 4), refused(T(1, 3, 4), 2, stride=0)],
       dtypes=("bool", *FLOATS)),
    Op("nn.functional.fold", fold,
       [Call(T(2, 8, 6), (3, 4), 2), Call(T(4, 12), (4, 3), (2, 1), (2, 1), 1, (1, 2))],
       [refused(T(1, 7, 6), (3, 4), 2), refused(T(1, 8, 5), (3, 4), 2), refused(T(6), (3, 4), 2)],
       dtypes=("bool", *FLOATS), eps=4, stays_in_range=False),
]  # fmt: skip
