"""The form in which settings and models cross to C++ and go to disk: JSON, with arrays apart."""

import ast
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Tree: TypeAlias = dict[str, Any]
Packed: TypeAlias = tuple[str, dict[str, NDArray[Any]]]
# The threads and the device. They travel as one, so that no call that fits can drop the device.
Where: TypeAlias = tuple[int, str]
# Of a participant, run or modality: usually text, but anything that can key a dict.
Name: TypeAlias = Any

REGULARIZED = "msrm regularized"
BAYESIAN = "msrm bayesian"


def label(name: Name) -> str:
    plain = name.item() if isinstance(name, np.generic) else name
    return plain if isinstance(plain, str) else repr(plain)


class Names(dict[str, Name]):
    """C++ knows every name as text. This leads back to those that were something else."""

    def __missing__(self, text: str) -> Name:
        return text

    def including(self, names: Iterable[Name]) -> "Names":
        known = Names(self)
        for name in names:
            if known.setdefault(label(name), name) != name:
                raise ValueError(f"The names {name!r} and {known[label(name)]!r} read the same.")
        return known

    def to_literals(self) -> list[str]:
        literals = [text for text, name in self.items() if not isinstance(name, str)]
        try:
            Names.from_literals(literals)
        except ValueError:
            raise ValueError("Only names of text, numbers and tuples can be saved.") from None
        return literals

    @staticmethod
    def from_literals(literals: Iterable[str]) -> "Names":
        try:
            return Names({text: ast.literal_eval(text) for text in literals})
        except SyntaxError as error:
            raise ValueError(f"The name {error.text!r} cannot be read.") from None


def pack(tree: object) -> Packed:
    arrays: dict[str, NDArray[Any]] = {}

    def plain(value: object) -> object:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, np.ndarray):
            flags = value.dtype in (np.bool_, np.uint8)
            arrays[name := str(len(arrays))] = np.ascontiguousarray(
                value, np.uint8 if flags else float
            )
            return {"array": name}
        if isinstance(value, Mapping):
            return {label(key): plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        return value

    return json.dumps(plain(tree)), arrays


def to_json(tree: object) -> str:
    return pack(tree)[0]


def unpack(packed: Packed) -> Tree:
    text, arrays = packed

    def restore(entry: Tree) -> object:
        if isinstance(entry.get("array"), str):
            return arrays[entry["array"]]
        return float(entry["float"]) if isinstance(entry.get("float"), str) else entry

    tree: Tree = json.loads(text, object_hook=restore)
    return tree


def pack_model(kind: str, model: Tree) -> Packed:
    return pack({"kind": kind, "model": model})


def unpack_model(packed: Packed) -> Tree:
    model: Tree = unpack(packed)["model"]
    return model
