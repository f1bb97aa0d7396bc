"""From token ids to rows of the n-gram table, and from those to embeddings."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from assay import _ple
from assay._arguments import whole
from assay._tensors import Array
from assay.ple._call import empty, indices, run, sequences, shape_of
from assay.ple._tables import ShardedTable, width_of

VOCABULARY = 248320
EOS = 248044
MAX_HEADS = 2**14


@dataclass(frozen=True, eq=False)
class NgramHash:
    """The constants as checkpoints carry them: a multiplier for each order, and for each head a
    modulus and an offset."""

    multipliers: Array
    moduli: Array
    offsets: Array
    vocabulary: int = VOCABULARY
    eos: int = EOS

    def __post_init__(self) -> None:
        for name in ("multipliers", "moduli", "offsets"):
            object.__setattr__(self, name, indices(name, getattr(self, name)))
            shape_of(name, getattr(self, name), "entries")

    @classmethod
    def derive(
        cls,
        *,
        vocabulary: int = VOCABULARY,
        eos: int = EOS,
        order: int = 3,
        heads_per_order: int = 8,
        layer: int = 0,
        seed: int = 1234,
        smallest_modulus: int = 20_000_000,
    ) -> "NgramHash":
        """The defaults are the model's. `layer` counts the PLE layers only."""
        heads = (whole("order", order) - 1) * whole("heads_per_order", heads_per_order)
        if order < 2 or not 0 < heads <= MAX_HEADS:
            raise ValueError(f"order and heads_per_order must give from 1 to {MAX_HEADS} heads.")
        sizes = {"multipliers": order, "moduli": heads, "offsets": heads}
        arrays = {name: np.empty(size, np.int64) for name, size in sizes.items()}
        options = {"layer": layer, "seed": seed, "smallest_modulus": smallest_modulus}
        run(_ple.derive_hash, arrays, "auto", None, vocabulary=vocabulary, **options)
        return cls(**arrays, vocabulary=vocabulary, eos=eos)

    @property
    def table_rows(self) -> int:
        """The fewest rows that its table can have."""
        return int((np.asarray(self.offsets) + np.asarray(self.moduli)).max())


_model_hash = functools.cache(NgramHash.derive)


def hash_or_default(constants: NgramHash | None) -> NgramHash:
    if constants is None:
        return _model_hash()
    if not isinstance(constants, NgramHash):
        raise TypeError(f"constants must be an NgramHash, not {type(constants).__name__}.")
    return constants


def ngram_rows(
    ids: Any,
    constants: NgramHash | None = None,
    *,
    context: Array | None = None,
    starts: Any = None,
    state_slots: Any = None,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """The table's row for each token and head, as int64 [T, heads]. The constants default to the
    model's.

    `context` [slots, order - 1] holds each sequence's earlier ids, and is only read. Without it
    every sequence is new. `starts` and `state_slots` are as in `step`.
    """
    constants, ids = hash_or_default(constants), indices("ids", ids)
    if out is None:
        out = empty(ids, (*shape_of("ids", ids, "T"), len(constants.moduli)), "int64")
    arrays = {
        "ids": ids,
        "multipliers": constants.multipliers,
        "moduli": constants.moduli,
        "offsets": constants.offsets,
        "context": indices("context", context),
        "rows": out,
        **sequences(starts, state_slots),
    }
    options = {"vocabulary": constants.vocabulary, "eos": constants.eos}
    run(_ple.ngram_rows, arrays, device, threads, **options)
    return out


def update_context(
    ids: Any,
    context: Array,
    *,
    starts: Any = None,
    state_slots: Any = None,
    accepted: Any = None,
    vocabulary: int = VOCABULARY,
    device: str = "auto",
) -> None:
    """Moves each sequence's `context` past its first `accepted` ids, or else past all of them."""
    arrays = {"ids": indices("ids", ids), "context": context}
    arrays |= sequences(starts, state_slots, accepted)
    run(_ple.update_context, arrays, device, None, vocabulary=vocabulary)


def gather(
    table: Array,
    rows: Array,
    *,
    out: Array | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Array:
    """The embeddings [T, heads x width], from `table` [rows, width] at `rows` [T, heads].

    A uint8 table is IQ4_NL. The result is of the kind that `rows` is, and float32 unless `out` is
    bfloat16.
    """
    rows = indices("rows", rows)
    if out is None:
        shape_of("table", table, "rows, width")
        tokens, heads = shape_of("rows", rows, "T, heads")
        out = empty(rows, (tokens, heads * width_of(table)), "float32")
    if isinstance(table, ShardedTable):
        table, rows = table.pick(np.asarray(rows))
    run(_ple.gather, {"table": table, "rows": rows, "embeddings": out}, device, threads)
    return out
