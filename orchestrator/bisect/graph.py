"""The commits between the good end and the bad end, merges and all."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Mask = NDArray[np.bool_]

GOOD_END = 0


class CommitGraph:
    """Commits are numbered with parents before children, from the good end to the bad end."""

    def __init__(self, good: str, suspects: Mapping[str, Sequence[str]]) -> None:
        """`suspects` gives each suspect's parents, oldest suspect first. Any other parent is taken to be good."""
        outside = (parent for parents in suspects.values() for parent in parents if parent not in suspects)
        self.hashes = [*dict.fromkeys([good, *outside]), *suspects]
        self.size = len(self.hashes)
        self.bad_end = self.size - 1
        self.is_suspect: Mask = np.arange(self.size) >= self.size - len(suspects)
        numbers = {name: number for number, name in enumerate(self.hashes)}
        self.parents = [[numbers[parent] for parent in suspects.get(name, ())] for name in self.hashes]
        self._ancestry: list[int] = []
        """For each commit, a bit for itself and for each of its ancestors."""
        self._steps: list[tuple[int | None, list[int]]] = []
        """For each commit, the parent with the most ancestors, and the commits that it has beyond that parent's."""
        for commit, parents in enumerate(self.parents):
            self._add(commit, parents)

    def contained_in(self, commit: int) -> Mask:
        """The commits whose changes `commit` has: itself and its ancestors."""
        return self._mask(self._ancestry[commit])

    def containing(self, commit: int) -> Mask:
        """The commits that have the changes of `commit`: itself and its descendants."""
        return np.array([bits >> commit & 1 for bits in self._ancestry], dtype=bool)

    def totals(self, values: Vector) -> Vector:
        """For each commit, the sum of the values of the commits that it contains."""
        own = values.tolist()
        totals: list[float] = []
        for parent, added in self._steps:
            totals.append((0.0 if parent is None else totals[parent]) + sum(map(own.__getitem__, added)))
        return np.array(totals)

    def _add(self, commit: int, parents: Sequence[int]) -> None:
        bits = 1 << commit
        for parent in parents:
            bits |= self._ancestry[parent]
        self._ancestry.append(bits)
        if len(parents) > 1:
            main = max(parents, key=lambda parent: self._ancestry[parent].bit_count())
            self._steps.append((main, np.flatnonzero(self._mask(bits & ~self._ancestry[main])).tolist()))
        else:
            self._steps.append((parents[0] if parents else None, [commit]))

    def _mask(self, bits: int) -> Mask:
        packed = np.frombuffer(bits.to_bytes(self.size // 8 + 1, "little"), dtype=np.uint8)
        return np.unpackbits(packed, count=self.size, bitorder="little").astype(bool)
