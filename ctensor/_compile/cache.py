"""Which tapes get a plan. Making one takes about as long as running its steps on a million elements."""

from __future__ import annotations

from ctensor._compile.plan import Plan
from ctensor._core import Tape

MOST_PLANS = 64  # that one compiled function keeps; it remembers as many tapes that it has met only once
FIRST_PLANS = 16  # are made at first sight. After them the shapes evidently vary, and a tape must come twice.
SMALL = 1 << 17  # elements; smaller results stay in cache, where fusing saves less than it and the tape cost
HUGE = 1 << 24  # if one has as many, a plan pays for itself at once, and without one it might not fit into memory


class PlanCache:
    """The plans of one compiled function. Threads may share it: at worst one is made twice."""

    def __init__(self, plans_small_tapes: bool) -> None:
        self.served = 0  # how many flushes have run a plan
        self._least = 0 if plans_small_tapes else SMALL
        self._plans: dict[object, Plan] = {}
        self._met: list[int] = []
        self._made = 0

    def choose(self, tape: Tape, live: tuple[int, ...]) -> Plan | None:
        """Return the plan for a flush, or None if its steps are better run one by one."""
        if tape.largest < self._least:
            return None
        key = tape.signature(live)
        if (plan := self._plans.get(key)) is None:
            if any(slot.tensor.dtype.is_complex for slot in tape.slots):  # no fused kernel takes them
                return None
            sizes = [step.results[0].tensor.numel() for step in tape.steps if step.results[0].root is None]
            if 2 * sum(size for size in sizes if size >= self._least) < sum(sizes):
                return None
            if self._made >= FIRST_PLANS and tape.largest < HUGE and hash(key) not in self._met:
                self._met = [*self._met[1 - MOST_PLANS :], hash(key)]
                return None
            plan, self._made = Plan(tape, live), self._made + 1
            self._plans = dict([*self._plans.items(), (key, plan)][-MOST_PLANS:])
        if plan.bypasses_a_view:
            return None
        self.served += 1
        return plan
