"""Values that exist once each, so that comparing and hashing them takes no look at their parts."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, TypeVar, dataclass_transform
from weakref import WeakValueDictionary

RECENT = 1 << 14  # values of each class that are kept alive: each pass over a formula makes much the same ones

Value = TypeVar("Value")


@dataclass_transform(eq_default=False, frozen_default=True)
def interned(cls: type[Value]) -> type[Value]:
    """A frozen dataclass whose equal instances are one object. It hashes by address, so a set of them has no order.

    A metaclass would do the same, but would slow down every `isinstance` and `match` on these classes.
    """
    record: Any = dataclass(frozen=True, eq=False)(cls)
    initialise, names = record.__init__, [field.name for field in fields(record)]
    known: WeakValueDictionary[tuple[object, ...], Value] = WeakValueDictionary()

    def members(value: Value) -> tuple[object, ...]:
        return tuple([getattr(value, name) for name in names])

    @lru_cache(maxsize=RECENT)
    def find(_: type[Value], *args: object, **kwargs: object) -> Value:
        if not kwargs and (found := known.get(args)) is not None:
            return found
        value = object.__new__(cls)
        initialise(value, *args, **kwargs)
        if len(args) < len(names):
            value = known.setdefault(members(value), value)
        if not kwargs:
            known[args] = value
        return value

    del record.__init__
    record.__new__ = staticmethod(find)
    record.__reduce__ = lambda value: (cls, members(value))
    return cls
