"""The whitening filter with the shortest wiring (Smith 1995, ch. 5)."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from infomax.core.aliases import Array
from infomax.core.messages import warn
from infomax.core.parameters import check_choice, check_number, check_points, check_shape
from infomax.filters.covariance import Moments
from infomax.filters.span import find_span
from infomax.filters.white_filters import WhiteFilter, check_whiteness, whiten
from infomax.filters.whitening import WhiteningFilter
from infomax.filters.wiring import shorten_wiring

_MAX_COLUMNS = 4096


class LocalWhitening(WhiteningFilter):
    """Of all whitening filters, the one whose outputs draw most on nearby inputs.

    Output a sits on input a, and the filter f minimises the wiring cost
    Σ_ab f_ab² · distance_ab^exponent / n², for n inputs (Smith 1995, ch. 5). On images these are
    centre-surround cells. The cost depends on the inputs' units, so they should share one.

    The search starts from ZCA and finds a local minimum, at a cost cubic in n. A covariance that
    factors into rows and columns of pixels, as the Gaussian one does, is solved almost at once.

    Parameters
    ----------
    shape : (height, width), optional
        The columns are pixels of this grid, row by row, one unit apart.
    positions : (columns, dimensions), optional
        The place of each sensor. With neither this nor `shape`, columns lie evenly on a line.
    exponent : float
        The power of the distance. The thesis's figures need 2, though its text says 1.
    shrinkage, ridge, reject_spikes, n_jobs
        As in `Whitening`.
    tol, max_iter
        The relative gradient to reach, and the most Newton steps to take.

    Attributes
    ----------
    components_, mixing_, mean_, columns_, shrinkage_
        As in `Whitening`.
    wiring_cost_, n_iter_, converged_

    Examples
    --------
    >>> local = LocalWhitening(shape=(4, 4)).fit_covariance(pixel_covariance((4, 4)))
    >>> round(local.wiring_cost_, 6)
    0.240647
    """

    wiring_cost_: float
    n_iter_: int
    converged_: bool

    def __init__(
        self,
        shape: tuple[int, int] | None = None,
        *,
        positions: Any = None,
        exponent: float = 2.0,
        shrinkage: float | str = 0.0,
        ridge: float = 0.0,
        tol: float = 1e-5,
        max_iter: int = 300,
        reject_spikes: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.shape = shape
        self.positions = positions
        self.exponent = exponent
        self.shrinkage = shrinkage
        self.ridge = ridge
        self.tol = tol
        self.max_iter = max_iter
        self.reject_spikes = reject_spikes
        self.n_jobs = n_jobs

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("exponent", self.exponent, above=0)
        check_number("tol", self.tol, above=0)
        check_number("max_iter", self.max_iter, at_least=1, whole=True)
        if self.n_features_in_ > _MAX_COLUMNS:
            raise ValueError(
                f"There are {self.n_features_in_:,} columns, and the limit for localising is "
                f"{_MAX_COLUMNS:,}. Cut images into patches, or use Whitening('zca')."
            )
        self._places()

    def _places(self) -> Array:
        if self.shape is not None and self.positions is not None:
            raise ValueError("Give shape or positions, not both.")
        if self.positions is not None:
            name, places = "positions", check_points("positions", self.positions, "position")
        else:
            shape = (1, self.n_features_in_) if self.shape is None else self.shape
            name, places = f"shape={shape}", grid_positions(shape)
        if len(places) != self.n_features_in_:
            raise ValueError(
                f"{name} gives {len(places)} places, but there are {self.n_features_in_} columns."
            )
        return places

    def _solve(self, moments: Moments) -> None:
        moments, places = self._regularised(moments), self._places()
        self.n_iter_, self.converged_ = 1, True
        white = self._solve_by_lines(moments)
        if white is None:
            white, span = whiten(moments, "zca")
            self._report_rank(span, len(white.components))
            white = self._shorten(white, places)
        self._keep(white)
        self.wiring_cost_ = wiring_cost(white.components, places, self.exponent, white.columns)
        if not self.converged_:
            warn(
                f"The wiring was still shortening after {self.max_iter} steps. The filter whitens "
                "all the same; raise max_iter or set a ridge to finish.",
                ConvergenceWarning,
            )

    def _shorten(self, white: WhiteFilter, places: Array) -> WhiteFilter:
        lengths = cdist(places[white.columns], places) ** self.exponent
        found = shorten_wiring(white.components, lengths, self.tol, self.max_iter)
        self.n_iter_ = max(self.n_iter_, found.n_iter)
        self.converged_ &= found.converged
        return white.rotated(found.rotation, white.columns)

    def _solve_by_lines(self, moments: Moments) -> WhiteFilter | None:
        """Squared distances add, so a separable covariance needs one filter for each direction."""
        if self.shape is None or self.exponent != 2:
            return None
        factors = _separate(moments.covariance, *self.shape)
        if factors is None:
            return None
        lines = [Moments(0, np.zeros(len(C)), C, np.zeros(len(C))) for C in factors]
        spans = [find_span(line) for line in lines]
        if any(span.rank < len(span.scale) for span in spans):
            return None
        condition = float(np.prod([span.variances[0] / span.variances[-1] for span in spans]))
        down, across = (
            self._shorten(whiten(line, "zca")[0], grid_positions((1, len(line.mean))))
            for line in lines
        )
        components = np.kron(down.components, across.components)
        check_whiteness(components, moments, condition)
        mixing = np.kron(down.mixing, across.mixing)
        return WhiteFilter(components, mixing, np.arange(len(mixing)))


def _separate(covariance: Array, height: int, width: int) -> tuple[Array, Array] | None:
    """The covariances down and across whose Kronecker product this is, if there are such."""
    if min(height, width) == 1 or covariance[0, 0] <= 0:
        return None
    down, across = covariance[::width, ::width], covariance[:width, :width] / covariance[0, 0]
    spread = np.sqrt(np.diag(covariance))
    misfit = np.abs(np.kron(down, across) - covariance)
    return (down, across) if np.all(misfit <= 1e-14 * np.outer(spread, spread)) else None


def grid_positions(shape: tuple[int, int]) -> Array:
    """The (row, column) of each pixel, row by row."""
    return np.indices(check_shape("shape", shape, 2**14), dtype=np.float64).reshape(2, -1).T


def wiring_cost(
    components: Array, positions: Any, exponent: float = 2.0, columns: Array | None = None
) -> float:
    """The wiring cost of any filter. Output a sits on input `columns[a]`, by default input a."""
    places = check_points("positions", positions, "position")
    lengths = cdist(places if columns is None else places[columns], places) ** exponent
    return float(np.vdot(components * lengths, components) / len(places) ** 2)


def pixel_covariance(
    shape: tuple[int, int] | None = None,
    width: float = 1.0,
    kernel: str = "gaussian",
    *,
    positions: Any = None,
) -> Array:
    """The thesis's covariances between pixels of a grid, or sensors at `positions`.

    At distance s, "gaussian" is exp(-s² / (2 width²)) and "exponential" is exp(-s / (2 width)).

    >>> pixel_covariance((1, 3), kernel="exponential")[0].round(3)
    array([1.   , 0.607, 0.368])
    """
    check_choice("kernel", kernel, ("gaussian", "exponential"))
    check_number("width", width, above=0)
    if (shape is None) == (positions is None):
        raise ValueError("Give either shape or positions.")
    places = (
        check_points("positions", positions, "position") if shape is None else grid_positions(shape)
    )
    squares = cdist(places, places, "sqeuclidean") / width**2
    return np.exp(-(squares if kernel == "gaussian" else np.sqrt(squares)) / 2)
