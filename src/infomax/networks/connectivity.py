"""Which inputs each unit may see (Smith 1995, ch. 7)."""

from collections.abc import Sequence

import numpy as np

from infomax.core.aliases import Array, Seed
from infomax.core.parameters import check_number, make_rng
from infomax.core.state import record


@record
class Wiring:
    """The connections of a network.

    `inputs` (units x inputs) is true where a unit sees an input, and `units` (units x units) where
    it sees an earlier unit. Units with the same number in `groups` learn to differ from each other.
    """

    inputs: Array
    groups: Array
    units: Array | None = None

    def __repr__(self) -> str:
        return f"<Wiring of {len(self.groups)} units in {len(set(self.groups))} groups>"

    @property
    def mask(self) -> Array:
        """Every connection: the inputs' columns, then the units' if any unit sees another."""
        parts = [self.inputs] if self.units is None else [self.inputs, self.units]
        return np.hstack(parts).astype(bool)

    def check(self, n_inputs: int) -> None:
        n_units = len(self.groups)
        if np.shape(self.inputs) != (n_units, n_inputs):
            raise ValueError(
                f"The wiring's inputs have shape {np.shape(self.inputs)}, but there are "
                f"{n_units} units and {n_inputs} columns."
            )
        if self.units is not None and (
            np.shape(self.units) != (n_units, n_units) or np.triu(self.units).any()
        ):
            raise ValueError("The wiring's units must be square, and join only to earlier units.")
        if len(blind := np.flatnonzero(~self.mask.any(axis=1))):
            raise ValueError(f"Unit {blind[0]} of the wiring has no connection. Give it one.")


def full_wiring(n_inputs: int, n_units: int) -> Wiring:
    """One group of units that all see every input."""
    return Wiring(np.ones((n_units, n_inputs), bool), np.zeros(n_units, int))


def patch_wiring(
    shape: tuple[int, int], patch: int = 4, stride: int | None = None, block: int = 2
) -> Wiring:
    """A sheet of units over a sheet of inputs, with a `block` x `block` group on each square patch.

    Patches are `stride` apart, by default side by side. Units are numbered row by row across the
    whole sheet, so they can be the inputs of another such layer.

    >>> patch_wiring((16, 16), patch=4, block=3)
    <Wiring of 144 units in 16 groups>
    """
    stride = patch if stride is None else stride
    check_number("patch", patch, at_least=1, at_most=min(shape), whole=True)
    check_number("stride", stride, at_least=1, at_most=patch, whole=True)
    check_number("block", block, at_least=1, whole=True)

    def along(side: int) -> tuple[Array, Array]:
        # The last patch is moved in to end at the edge, so that no input goes unseen.
        starts = np.unique([*range(0, side - patch, stride), side - patch])
        which = np.repeat(np.arange(len(starts)), block)
        offsets = np.arange(side) - starts[which, None]
        return (offsets >= 0) & (offsets < patch), which

    (rows, row_group), (columns, column_group) = along(shape[0]), along(shape[1])
    groups = np.add.outer(row_group * (column_group[-1] + 1), column_group).ravel()
    return Wiring(np.kron(rows, columns), groups)


def amorphous_wiring(
    n_inputs: int, group_sizes: Sequence[int], fan_in: int, random_state: Seed = None
) -> Wiring:
    """No layers: each group sees `fan_in` sources drawn from the inputs and all earlier units.

    >>> amorphous_wiring(64, [4] * 10, fan_in=16, random_state=0)
    <Wiring of 40 units in 10 groups>
    """
    check_number("fan_in", fan_in, at_least=1, at_most=n_inputs, whole=True)
    for size in group_sizes:
        check_number("Each group size", size, at_least=1, whole=True)
    rng, groups = make_rng(random_state), np.repeat(np.arange(len(group_sizes)), group_sizes)
    mask = np.zeros((len(groups), n_inputs + len(groups)), bool)
    first = 0
    for size in group_sizes:
        mask[first : first + size, rng.choice(n_inputs + first, fan_in, replace=False)] = True
        first += size
    return Wiring(mask[:, :n_inputs], groups, mask[:, n_inputs:])
