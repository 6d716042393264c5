"""Objects that misbehave when an op converts them."""


class Refusal(Exception):
    """What a hostile object raises. An op may pass it on."""


class Number:
    """Runs `mischief` each time that it is converted, and gives its `values` in turn."""

    def __init__(self, values, mischief):
        self.values, self.mischief, self.turn = values, mischief, 0

    def __index__(self):
        self.mischief()
        self.turn += 1
        return self.values[(self.turn - 1) % len(self.values)]

    def __repr__(self):
        return f"Number({self.values}, {self.mischief.__name__})"


class Real(Number):
    def __float__(self):
        return float(self.__index__())

    def __bool__(self):
        return bool(self.__index__())


class Items(list):
    """A list that runs `mischief` when it is read, and may lie about its length."""

    def __init__(self, items, excess, mischief):
        super().__init__(items)
        self.excess, self.mischief = excess, mischief

    def __len__(self):
        return max(super().__len__() + self.excess, 0)

    def __iter__(self):
        self.mischief()
        return super().__iter__()


class Name(str):
    """A string that runs `mischief` when it is compared."""

    __hash__ = str.__hash__

    def __eq__(self, other):
        self.mischief()
        return super().__eq__(other)


def nothing():
    pass


def refuse():
    raise Refusal("no")
