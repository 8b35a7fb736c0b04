"""What every network shares: presenting rows, schedules, history, and noticing divergence."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from infomax.core.aliases import Array, FilePath, Seed
from infomax.core.compilation import kernel
from infomax.core.parallel import threaded
from infomax.core.parameters import check_number, make_rng
from infomax.core.state import all_or_nothing
from infomax.networks.codebook import block_rows
from infomax.progress import progress
from infomax.rows.blocks import BlockFunction, Rows, as_float, spans
from infomax.rows.checkpoints import resuming
from infomax.rows.checks import check_rows

MAX_LINKED_UNITS = 10_000  # Where each unit may be connected to every other.
_BLOCK_CELLS = 2**17
_SHUFFLED_CELLS = 2**22


class DivergenceError(ValueError):
    """Learning ran away. The network is left as it was before the call."""


class Network(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A layer of units that learns from one row at a time.

    `fit` starts afresh and presents the rows in random order, for `n_epochs` passes or for as
    long as the rule needs. `partial_fit` presents them once, in the order given, and its result
    does not depend on how the stream is cut into calls.

    A rule supplies `_check_parameters`, `_start`, `_learn` and `_response`, and takes the
    parameters `n_epochs`, `record_every`, `random_state` and `n_jobs`.

    Attributes
    ----------
    components_ : array (units, inputs)
        The feed-forward weights.
    n_samples_seen_ : int
        Rows presented so far, counting repeats.
    n_planned_ : int
        Presentations over which the schedules run. After that they keep their last values.
    history_ : dict of arrays
        Empty unless `record_every` is set. "step" counts presentations, and the other entries,
        such as "components", have one item for each step.
    """

    components_: Array
    n_samples_seen_: int
    n_planned_: int
    history_: dict[str, Array]
    seed_: int
    # The opening rows of a stream, kept only until there are enough to start from.
    first_rows_: Array | None

    # Attributes that go into the history, and that must stay finite.
    _recorded: ClassVar[tuple[str, ...]] = ("components_",)
    _allow_blank: ClassVar[bool] = False
    # The parameter that counts the units, unless a stream may change their number.
    _sized_by: ClassVar[str | None] = "n_units"

    def _check_parameters(self) -> None:
        """Raise ValueError for a bad parameter. `n_features_in_` is known by now."""
        raise NotImplementedError

    def _start(self, sample: Array, rng: np.random.Generator) -> None:
        """Set the untrained state from between one and `_start_rows()` float64 rows."""
        raise NotImplementedError

    def _learn(self, block: Array) -> None:
        """Present C-ordered float64 rows in turn. `n_samples_seen_` rows came before them."""
        raise NotImplementedError

    def _response(self) -> BlockFunction:
        """The function from a float64 block of rows to the units' outputs."""
        raise NotImplementedError

    def _start_rows(self) -> int:
        """How many rows `_start` would like to see."""
        return 1

    def _presentations(self, n_rows: int | None) -> int:
        """The default length of training on so many rows, or on a stream (None)."""
        return max(20_000, n_rows or 0)

    @threaded
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of X, starting afresh."""
        return self._fit(X, None)

    @all_or_nothing
    def _fit(self, X: Any, checkpoint: FilePath | None) -> Self:
        with resuming(checkpoint, self) as kept:
            rows = check_rows(self, X, reset=True, allow_blank=self._allow_blank)
            rng = self._reset(kept.seed)
            self._train(kept.watch(rows).map(as_float), rng)
        return self

    @threaded
    @all_or_nothing
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Go on learning from the next rows of a stream."""
        fresh = not self.__sklearn_is_fitted__()
        rows = check_rows(self, X, reset=fresh, allow_blank=self._allow_blank)
        if fresh:
            self._reset()
            self.n_planned_ = self._presentations(None)
            self.first_rows_ = np.empty((0, self.n_features_in_))
        else:
            self._check_parameters()
            self._check_size()
            # Kernels work in place, and a failure must find the old arrays whole.
            for name, value in vars(self).items():
                if isinstance(value, np.ndarray) and name.endswith("_") and name != "first_rows_":
                    setattr(self, name, np.array(value))
        for part in rows.in_order():
            self._present(self._blocks(self._open_stream(part)))
        return self

    @threaded
    def transform(self, X: Any) -> Any:
        """The units' outputs, one column a unit."""
        return self._rows(X).map(self._response()).collect(self._block_rows())

    def _check_size(self) -> None:
        asked = getattr(self, self._sized_by) if self._sized_by else None
        if asked is not None and np.prod(asked) != len(self.components_):
            raise ValueError(
                f"The network was not fitted with {self._sized_by}={asked}. Call fit again."
            )

    def _block_rows(self) -> int:
        """Rows to a block, such that their outputs stay in cache."""
        return block_rows(len(self.components_))

    def _rows(self, X: Any) -> Rows:
        """New rows for a fitted network, checked and in float64."""
        return check_rows(self, X, reset=False, allow_blank=self._allow_blank).map(as_float)

    def _reset(self, seed: Seed = None) -> np.random.Generator:
        for name in ("n_epochs", "record_every"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), at_least=1, whole=True)
        self._check_parameters()
        self.seed_ = int(make_rng(self.random_state if seed is None else seed).integers(2**62))
        self.n_samples_seen_, self.history_, self.first_rows_ = 0, {}, None
        return make_rng(self.seed_)

    def _train(self, rows: Rows, rng: np.random.Generator) -> None:
        """The whole of `fit`. A rule with a batch form overrides this."""
        self._start(rows.sample(self._start_rows(), rng), rng)
        self._present_shuffled(rows, rng)

    def _present_shuffled(self, rows: Rows, rng: np.random.Generator) -> None:
        epochs = self.n_epochs
        self.n_planned_ = epochs * rows.n_rows if epochs else self._presentations(rows.n_rows)
        self._present(self._shuffled(rows, rng), self.n_planned_)

    def _open_stream(self, X: Array) -> Array:
        """Start, or start again from more rows, and return the rows that are to be presented.

        Restarts fall at fixed counts (1, 2, 4, ... `_start_rows()`), which makes the result
        independent of the cuts in the stream at no more than twice the work.
        """
        held, wanted = self.first_rows_, self._start_rows()
        if held is None:
            return X
        opening = np.concatenate([held, X[: max(wanted - len(held), 0)]])
        complete = len(opening) >= wanted
        self.first_rows_ = None if complete else opening
        count = wanted if complete else 1 << (len(opening).bit_length() - 1)
        if count <= len(held):
            return X
        self.n_samples_seen_, self.history_ = 0, {}
        self._start(as_float(opening[:count]), make_rng(self.seed_))
        self._present(self._blocks(held))
        return X

    def _blocks(self, X: Array) -> Iterator[Array]:
        for span in spans(len(X), max(1, _BLOCK_CELLS // X.shape[1])):
            yield X[span]

    def _shuffled(self, rows: Rows, rng: np.random.Generator) -> Iterator[Array]:
        """The planned presentations: whole passes, or random draws from a large table."""
        room = max(1, _SHUFFLED_CELLS // self.n_features_in_)
        left = self.n_planned_
        while left:
            drawn = rows.sample(min(left, room), rng)
            if len(drawn) == rows.n_rows and (passes := min(left, room // 32) // len(drawn)) > 1:
                orders = np.tile(np.arange(len(drawn)), (passes, 1))
                drawn = drawn[rng.permuted(orders, axis=1).ravel()]
            left -= len(drawn)
            yield from self._blocks(drawn)

    def _present(self, blocks: Iterator[Array], total: int | None = None) -> None:
        every = self.record_every
        with self._learning(total) as count_rows:
            for block in blocks:
                while len(block):
                    count = every - self.n_samples_seen_ % every if every else len(block)
                    part, block = as_float(block[:count]), block[count:]
                    self._learn(part)
                    count_rows(len(part))

    @contextmanager
    def _learning(
        self, total: int | None, record_all: bool = False
    ) -> Iterator[Callable[[int], None]]:
        """A spell of training. Yields what to call after each step, with the rows that it took."""
        every = self.record_every
        snapshots = [self._snapshot()] if every and not self.history_ else []
        with progress("Learning", total) as advance:

            def count_rows(count: int) -> None:
                self.n_samples_seen_ += count
                advance(count)
                if every and (record_all or self.n_samples_seen_ % every < count):
                    snapshots.append(self._snapshot())

            yield count_rows
        self._finish_learning()
        if snapshots:
            self.history_ = {
                name: np.array([*self.history_.get(name, ()), *(s[name] for s in snapshots)])
                for name in snapshots[0]
            }

    def _snapshot(self) -> dict[str, Any]:
        state = {name.rstrip("_"): np.array(getattr(self, name)) for name in self._recorded}
        return {"step": self.n_samples_seen_, **state}

    def _finish_learning(self) -> None:
        """Ends each spell of training, and refuses one that ran away."""
        if not all(np.isfinite(getattr(self, name)).all() for name in self._recorded):
            raise self._divergence()

    def _divergence(self) -> DivergenceError:
        rates = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if name.endswith("rate") and value not in ("auto", None)
        ]
        if not rates:
            return DivergenceError("The weights overflowed. Divide the data by its largest value.")
        return DivergenceError(
            f"Learning diverged with {' and '.join(rates)}. Try a lower rate, or the default, "
            "which suits data of any scale."
        )

    def _steps(self, block: Array) -> Array:
        """For each row of the block about to be learnt, how many presentations precede it."""
        return self.n_samples_seen_ + np.arange(len(block), dtype=np.float64)

    def _schedule(self, block: Array, first: float, last: float) -> Array:
        """A value for each row, on a geometric path from `first` to `last` over the plan."""
        return first * (last / first) ** np.minimum(self._steps(block) / self.n_planned_, 1)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_samples_seen_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._allow_blank
        return tags


def check_rate(name: str, value: Any, at_most: float | None = None) -> None:
    """A rate is "auto" or a positive number."""
    if not (isinstance(value, str) and value == "auto"):
        check_number(name, value, above=0, at_most=at_most)


def typical_size(values: Array) -> float:
    """The root mean square, or 1 if all are zero: what makes a default free of the data's scale."""
    largest = float(np.abs(values).max(initial=0))
    return largest * float(np.sqrt(np.mean((values / largest) ** 2))) if largest else 1.0


def fixed_rate(value: str | float) -> float:
    """A rate as kernels take it: 0 stands for "auto"."""
    return 0.0 if isinstance(value, str) else float(value)


@kernel
def dot(first: Array, second: Array) -> float:
    """An inner product for kernels. On one row it is quicker than a call to BLAS."""
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total
