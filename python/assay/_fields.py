"""Keywords and dataclasses that follow from the library's declared fields."""

import copy
import dataclasses
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from assay._arguments import as_array, flag, real, text, whole

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Class = TypeVar("_Class", bound=type)

_TYPES: dict[str, Any] = {
    "flag": bool,
    "whole": int,
    "number": float,
    "text": str,
    "wholes": list[int],
    "numbers": list[float],
    "texts": list[str],
    "named": dict[str, float],
    "image": NDArray[np.float32],
    "table": dict[str, list[float]],
}


class Declaration(NamedTuple):
    name: str
    kind: str
    length: int  # of a list whose length is fixed
    meaning: str
    unit: str
    automatic: str  # a word that leaves the choice to assay
    default: Any

    def check(self, value: Any) -> Any:
        """The value in the one form that the bindings take for this kind."""
        match self.kind:
            case "flag":
                return flag(self.name, value)
            case "whole":
                return self._whole(int(real(self.name, value)) if self.unit == "bytes" else value)
            case "number":
                return real(self.name, value)
            case "text":
                is_path = isinstance(value, os.PathLike)
                return os.fsencode(value if is_path else text(self.name, value))
            case "wholes":
                return [self._whole(item) for item in self._items(value)]
            case "numbers":
                return [real(self.name, item) for item in self._items(value)]
            case "texts":
                return [text(self.name, item) for item in value]
            case "named":
                items = dict(value).items()
                return {text(self.name, key): real(key, item) for key, item in items}
            case "image":
                image = as_array(value)
                if image.ndim != 2 or image.dtype.kind not in "buif":
                    raise ValueError(f"{self.name} must be a 2D array of numbers.")
                return np.ascontiguousarray(image, np.float32)
        return {key: [real(key, item) for item in column] for key, column in value.items()}

    def present(self, value: Any) -> Any:
        return tuple(value) if self.length == 2 and value is not None else value

    def _whole(self, value: object) -> int:
        if abs(number := whole(self.name, value)) >= 2**63:
            raise ValueError(f"{self.name} cannot be {number}.")
        return number

    def _items(self, value: Any) -> list[Any]:
        items = np.asarray(value, object)
        if self.length and items.shape != (self.length,):
            raise ValueError(f"{self.name} must be {self.length} numbers, not {value!r}.")
        return list(items.flat)


class Declared(Protocol):
    """A class of the bindings whose fields are declared."""

    @staticmethod
    def declarations() -> list[tuple[Any, ...]]: ...
    @staticmethod
    def of(values: dict[str, Any], /) -> Any: ...
    def values(self) -> dict[str, Any]: ...


def declarations(kind: type[Declared]) -> dict[str, Declaration]:
    return {entry[0]: Declaration(*entry) for entry in kind.declarations()}


def build(kind: type[Declared], given: Mapping[str, Any]) -> Any:
    """An object of that class. A value of None is not given."""
    declared = declarations(kind)
    checked = {}
    for name, value in given.items():
        if name not in declared:
            raise TypeError(f"There is no option {name!r}.")
        field = declared[name]
        if isinstance(value, str) and field.automatic:
            if value != field.automatic:
                kinds = f"{field.automatic!r} or of type {_TYPES[field.kind].__name__}"
                raise ValueError(f"{name} must be {kinds}, not {value!r}.")
        elif value is not None:
            checked[name] = field.check(value)
    return kind.of(checked)


def read(source: Declared) -> dict[str, Any]:
    declared = declarations(type(source))
    return {name: declared[name].present(value) for name, value in source.values().items()}


def _documented(doc: str | None, fields: Iterable[Declaration]) -> str:
    lines = "\n".join(f"{field.name}\n    {field.meaning}." for field in fields)
    return f"{inspect.cleandoc(doc or '')}\n\n{lines}"


def takes(kind: type[Declared]) -> Callable[[_Function], _Function]:
    """Shows the keywords that a function's `**options` stands for, in its signature and help."""

    def describe(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        fields = declarations(kind).values()
        named += [
            inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
            for field in fields
            if field.name not in signature.parameters
        ]
        vars(function)["__signature__"] = signature.replace(parameters=named)
        function.__doc__ = _documented(function.__doc__, fields)
        return function

    return describe


class Record:
    """The base of a class that `record` fills, for type checkers, which cannot see its fields."""

    if TYPE_CHECKING:
        __dataclass_fields__: ClassVar[dict[str, Any]]

        def __init__(self, *values: Any, **named: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...


def record(kind: type[Declared], *, eq: bool = True) -> Callable[[_Class], _Class]:
    """Makes a frozen dataclass of the declared fields, followed by the class's own."""

    def fill(target: _Class) -> _Class:
        fields = declarations(kind).values()
        types: dict[str, Any] = {}
        for field in fields:
            pair = tuple[float, float] if field.kind == "numbers" else tuple[int, int]
            types[field.name] = pair if field.length == 2 else _TYPES[field.kind]
            if field.default is None:
                types[field.name] |= None
            usual = dataclasses.field(
                default_factory=partial(copy.copy, field.present(field.default)),
                repr=field.kind not in ("image", "table"),
                compare=field.name != "seconds",
            )
            setattr(target, field.name, usual)
        target.__annotations__ = types | inspect.get_annotations(target)
        target.__doc__ = _documented(target.__doc__, fields)
        dataclasses.dataclass(frozen=True, eq=eq)(target)
        return target

    return fill
