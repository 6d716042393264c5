"""`einsum`, `tensordot` and `inner`. Each labels its operands' dims, and they are then contracted two at a time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import combinations
from math import prod
from string import ascii_letters, ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

from ctensor import _core
from ctensor._core import Tensor, matmul_add, op, parse_dim, parse_int, parse_tensor
from ctensor._ops.arithmetic import is_inexact
from ctensor._typing import Dim

_Label = str | int  # the dims under an ellipsis are numbered from the right: ..., -2, -1
_Sizes = dict[_Label, int]


class _Term(NamedTuple):
    tensor: Tensor
    labels: list[_Label]

    def arranged(self, labels: Sequence[_Label], shape: Sequence[int] | None = None) -> Tensor:
        """Put the dims in the order of `labels`, which may hold others too, and then regroup them."""
        order = [self.labels.index(label) for label in labels if label in self.labels]
        x = self.tensor if order == sorted(order) else self.tensor.permute(order)
        return x if shape is None or x.shape == tuple(shape) else x.reshape(shape)


def _measure(terms: list[_Term], op: str) -> _Sizes:
    """Return each label's size. A size of 1 broadcasts, between operands but not within one."""
    sizes: _Sizes = {}
    for x, labels in terms:
        own: _Sizes = {}
        for label, size in zip(labels, x.shape, strict=True):
            known = sizes.get(label, 1)
            if own.setdefault(label, size) != size or (known != size and 1 not in (known, size)):
                shapes = ", ".join(str(tuple(term.tensor.shape)) for term in terms)
                what = f"the subscript {label!r}" if isinstance(label, str) else "a dim"
                raise RuntimeError(f"{op}: {what} has the sizes {known} and {size} in operands of shapes {shapes}")
            sizes[label] = size if known == 1 else known
    return sizes


def _tidied(term: _Term, sizes: _Sizes) -> _Term:
    """Take the diagonal for each repeated label, and drop the dims that only broadcast."""
    x, labels = term.tensor.rename(None) if term.tensor.has_names() else term.tensor, list(term.labels)
    for label in term.labels:
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            x = x.diagonal(0, first, second)
            del labels[second], labels[first]
            labels.append(label)
    for d in reversed(range(x.ndim)):
        if x.shape[d] != sizes[labels[d]]:
            x = x.squeeze(d)
            del labels[d]
    return _Term(x, labels)


def _labels_used(times: int, terms: list[_Term], output: list[_Label]) -> set[_Label]:
    """Return the labels that so many terms have, and the output has not."""
    uses = Counter(label for term in terms for label in term.labels)
    return {label for label, count in uses.items() if count == times}.difference(output)


def _summed(term: _Term, lone: Collection[_Label]) -> _Term:
    dims = [d for d, label in enumerate(term.labels) if label in lone]
    if not dims:
        return term
    return _Term(term.tensor.sum(dims, dtype=term.tensor.dtype), [label for label in term.labels if label not in lone])


def _multiplied(a: _Term, b: _Term, paired: set[_Label], output: list[_Label], sizes: _Sizes, op: str) -> _Term:
    """Contract the `paired` labels that both terms have. The others come in the output's order where that is free."""

    def place(label: _Label) -> int:
        return output.index(label) if label in output else len(output)

    contracted = [label for label in a.labels if label in b.labels and label in paired]
    batch = [label for label in a.labels if label in b.labels and label not in paired]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    if rows and columns and max(map(place, columns)) < min(map(place, rows)):
        a, b, rows, columns = b, a, columns, rows
    labels = batch + rows + columns
    if not contracted:
        labels.sort(key=place)
        x, y = (term.arranged(labels, [sizes[s] if s in term.labels else 1 for s in labels]) for term in (a, b))
        return _Term(x * y, labels)
    leading = [sizes[label] for label in batch]
    m, k, n = (prod(sizes[label] for label in group) for group in (rows, contracted, columns))
    x = a.arranged(batch + rows + contracted, [*leading, m, k])
    y = b.arranged(batch + contracted + columns, [*leading, k, n])
    return _Term(matmul_add(x, y, None, op).reshape([sizes[label] for label in labels]), labels)


def _candidate_pairs(labels: list[frozenset[_Label]]) -> Collection[tuple[int, int]]:
    """Return the pairs that share a label, or if none do, all. Terms with the same labels are alike, so two will do."""
    alike: dict[frozenset[_Label], list[int]] = defaultdict(list)
    for i, own in enumerate(labels):
        alike[own].append(i)
    chosen = sorted(i for group in alike.values() for i in group[:2])
    holders: dict[_Label, list[int]] = defaultdict(list)
    for i in chosen:
        for label in labels[i]:
            holders[label].append(i)
    return {pair for group in holders.values() for pair in combinations(group, 2)} or [*combinations(chosen, 2)]


def _next_pair(terms: list[_Term], paired: set[_Label], sizes: _Sizes) -> tuple[int, int]:
    """Choose greedily: of the pairs that share a label, that which frees the most memory, then the least work."""
    if len(terms) == 2:
        return 0, 1
    labels = [frozenset(term.labels) for term in terms]

    def badness(pair: tuple[int, int]) -> tuple[int, int, tuple[int, int]]:
        a, b = labels[pair[0]], labels[pair[1]]
        kept = (a | b) - (a & b & paired)
        result, of_a, of_b, work = (prod(map(sizes.__getitem__, group)) for group in (kept, a, b, a | b))
        return result - of_a - of_b, work, pair

    return min(_candidate_pairs(labels), key=badness)


def _output_names(terms: list[_Term], output: list[_Label]) -> list[str | None]:
    """Give each label the first name that it has, unless that would name two dims."""
    pairs = [pair for x, labels in terms for pair in zip(labels, x.names, strict=True) if pair[1]]
    names = [dict(reversed(pairs)).get(label) for label in output]
    return [name if names.count(name) == 1 else None for name in names]


def _contract(operands: list[_Term], output: list[_Label], op: str) -> Tensor:
    sizes = _measure(operands, op)
    terms = [_tidied(term, sizes) for term in operands]
    lone, dtypes = _labels_used(1, terms, output), {x.dtype for x, _ in terms}
    steps = len(terms) - 1 + sum(not lone.isdisjoint(labels) for _, labels in terms)
    rounds_at_end = steps > 1 and dtypes in ({_core.float16}, {_core.bfloat16})
    if rounds_at_end:
        terms = [_Term(x.float(), labels) for x, labels in terms]
    elif lone and op == "einsum":  # integers then add up in int64, as in `sum`
        terms = [_Term(x if is_inexact(x.dtype) else x.long(), labels) for x, labels in terms]
    terms = [_summed(term, lone) for term in terms]
    while len(terms) > 1:
        paired = _labels_used(2, terms, output)
        i, j = _next_pair(terms, paired, sizes)
        terms[i] = _multiplied(terms[i], terms[j], paired, output, sizes, op)
        del terms[j]
    result = terms[0].tensor.permute([terms[0].labels.index(label) for label in output])
    result = result.to(dtypes.pop()) if rounds_at_end else result
    is_named = output and any(x.has_names() for x, _ in operands)
    return result.rename(*_output_names(operands, output)) if is_named else result


def _parse_subscripts(text: str, count_ellipsis: int) -> list[_Label]:
    before, ellipsis, after = text.partition("...")
    for letter in before + after:
        if letter not in ascii_letters:
            raise RuntimeError(f"einsum: {text!r} has {letter!r}; expected letters and at most one ellipsis")
    return [*before, *(range(-count_ellipsis, 0) if ellipsis else ()), *after]


def _parse_term(text: str, x: Tensor) -> _Term:
    labels = _parse_subscripts(text, x.ndim - len(text.replace("...", "", 1)))
    if len(labels) != x.ndim:
        raise RuntimeError(f"einsum: the subscripts {text!r} do not fit an operand of shape {tuple(x.shape)}")
    return _Term(x, labels)


def _parse_output(text: str | None, terms: list[_Term]) -> list[_Label]:
    labels = [label for term in terms for label in term.labels]
    if text is None:
        text = "..." + "".join(sorted(s for s in labels if isinstance(s, str) and labels.count(s) == 1))
    output = _parse_subscripts(text, len({label for label in labels if isinstance(label, int)}))
    for label in output:
        if output.count(label) > 1 or label not in labels:
            cause = "is repeated" if label in labels else "is in no operand"
            raise RuntimeError(f"einsum: the subscript {label!r} of the output {text!r} {cause}")
    return output


def _spelled(sublist: Sequence[object]) -> str:
    letters = ascii_uppercase + ascii_lowercase
    if not all(item is ... or (isinstance(item, int) and 0 <= item < len(letters)) for item in sublist):
        raise ValueError(f"einsum: the subscripts {sublist} must be ... or ints from 0 to {len(letters) - 1}")
    return "".join(letters[item] if isinstance(item, int) else "..." for item in sublist)


@op()
def einsum(*args: Any) -> Tensor:
    """Multiply the operands and sum over the subscripts that the output lacks: `einsum("bij,jk->bik", x, w)`.

    `...` stands for dims that broadcast, and a subscript repeated in an operand for its diagonal. Without `->`, the
    output has the ellipsis and then, in alphabetical order, the subscripts that occur once.
    `einsum(x, [0, 1], w, [1, 2], [0, 2])` gives the subscripts as ints.
    """
    if len(args) < 2:
        raise ValueError("einsum: expected an equation and at least one operand, or an operand and its subscripts")
    operands: Sequence[object]
    if isinstance(args[0], Tensor):
        equation = ",".join(map(_spelled, args[1::2])) + (f"->{_spelled(args[-1])}" if len(args) % 2 else "")
        operands = args[:-1:2]
    elif isinstance(args[0], str):
        equation, operands = args[0], args[1] if len(args) == 2 and isinstance(args[1], tuple | list) else args[1:]
    else:
        raise TypeError(f"einsum: expected an equation, not {type(args[0]).__name__}")
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    texts = inputs.split(",")
    if len(texts) != len(operands):
        raise RuntimeError(f"einsum: the equation {equation!r} is for {len(texts)} operands, not {len(operands)}")
    terms = [_parse_term(text, parse_tensor(x, "einsum")) for text, x in zip(texts, operands, strict=True)]
    return _contract(terms, _parse_output(output if arrow else None, terms), "einsum")


def _contract_dims(a: Tensor, b: Tensor, of_a: Sequence[int], of_b: Sequence[int], op: str) -> Tensor:
    if a.dtype != b.dtype:
        raise RuntimeError(f"{op}: expected the same dtype, not {a.dtype} and {b.dtype}")
    if a.dtype == _core.bool:
        raise NotImplementedError(f"{op}: not defined for bool")
    if not len(of_a) == len(of_b) == len(set(of_a)) == len(set(of_b)):
        raise RuntimeError(f"{op}: the dims {list(of_a)} and {list(of_b)} must be equally many, and none repeated")
    left: list[_Label] = [*range(a.ndim)]
    right: list[_Label] = [of_a[of_b.index(d)] if d in of_b else a.ndim + d for d in range(b.ndim)]
    output = [label for label in left + right if label not in of_a]
    return _contract([_Term(a, left), _Term(b, right)], output, op).contiguous()


@op(out=True)
def tensordot(a: Tensor, b: Tensor, dims: int | Tensor | Sequence[Sequence[Dim]] = 2) -> Tensor:
    """Contract the last `dims` dims of `a` with the first of `b`; or, given two lists of dims, those."""
    op = "tensordot"
    given: Any = (dims.item() if dims.numel() == 1 else dims.tolist()) if isinstance(dims, Tensor) else dims
    if not isinstance(given, tuple | list):
        count = parse_int(given, op)
        if not 0 <= count <= min(a.ndim, b.ndim):
            raise RuntimeError(f"{op}: cannot contract {count} dims of shapes {tuple(a.shape)} and {tuple(b.shape)}")
        return _contract_dims(a, b, range(a.ndim - count, a.ndim), range(count), op)
    if len(given) != 2 or not all(isinstance(side, tuple | list) for side in given):
        raise TypeError(f"{op}: dims must be an int or two lists of dims, not {given}")
    if (given[0] and not a.ndim) or (given[1] and not b.ndim):
        raise IndexError(f"{op}: a 0-d tensor has no dim to contract")
    return _contract_dims(a, b, [parse_dim(a, d, op) for d in given[0]], [parse_dim(b, d, op) for d in given[1]], op)


@op(method=True, out=True)
def inner(input: Tensor, other: Tensor) -> Tensor:
    """Contract the last dim of one tensor with the last of another. A 0-d tensor just multiplies."""
    if input.ndim == 0 or other.ndim == 0:
        return input * other
    if input.shape[-1] != other.shape[-1]:
        raise RuntimeError(f"inner: the last sizes of shapes {tuple(input.shape)} and {tuple(other.shape)} differ")
    return _contract_dims(input, other, [input.ndim - 1], [other.ndim - 1], "inner")
