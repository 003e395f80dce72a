"""Values that exist once each, so that comparing and hashing them takes no look at their parts."""

from __future__ import annotations

from typing import Any, ClassVar
from weakref import WeakValueDictionary

_VALUES: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()


class _Interning(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            value = super().__call__(*args, **kwargs)
            return _VALUES.setdefault((cls, *value.fields()), value)
        call = (cls, *args)
        if (value := _VALUES.get(call)) is None:
            value = super().__call__(*args)
            if len(args) < len(value.__match_args__):
                value = _VALUES.setdefault((cls, *value.fields()), value)
            _VALUES[call] = value
        return value


class Interned(metaclass=_Interning):
    """The base of a dataclass with `frozen=True, eq=False`. It hashes by address: a set of them has no fixed order."""

    __match_args__: ClassVar[tuple[str, ...]] = ()

    def fields(self) -> tuple[Any, ...]:
        return tuple([getattr(self, name) for name in self.__match_args__])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.fields()
