"""Infomax independent vector analysis: ICA at each frequency, for delays and echoes."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from infomax.core.aliases import Array
from infomax.core.parallel import threaded
from infomax.core.parameters import check_number
from infomax.core.state import all_or_nothing
from infomax.filters.ica.estimator import chosen_components
from infomax.filters.iva.solver import separate
from infomax.filters.iva.spectra import filter_spectra, sample_spectra
from infomax.rows.checks import check_numbers

MAX_CHANNELS = 16
MAX_FRAME_LENGTH = 2**17
MAX_STEPS = 10_000
# A fit reads this many frames at least for each channel, and no more than fill these values.
_FRAMES_A_CHANNEL = 16
_MOST_VALUES = 2**25
_MOST_FRAMES = 500


class InfomaxIVA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Separate sounds that reach each microphone with their own delays and echoes.

    At one frequency such a mixture is a plain one, so each has an unmixing matrix. Sources are told
    apart by when they are loud (Kim et al. 2007; Ono 2011). So they must rise and fall, as speech
    and most music do, stay in place, and be no more than the microphones.

    Rows are consecutive samples. Each source comes out as the first microphone hears it, the
    loudest first.

    Parameters
    ----------
    n_components : int, optional
        Keep only this many of the loudest sources.
    frame_length : int
        Samples in a short-time spectrum. About a quarter of a second suits rooms. It is shortened
        for a recording that would have too few frames.
    n_steps : int
        Updates of every matrix.
    n_jobs : int, optional
        Threads; every core by default. The result does not depend on it.

    Attributes
    ----------
    components_ : complex array (frequencies, components, columns)
        The unmixing matrices, at the frequencies of `numpy.fft.rfft` for the frame length used.
    mixing_ : complex array (frequencies, columns, components)
        How each source reaches the microphones.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> bursts = rng.exponential(size=(40, 2)).repeat(1000, axis=0) ** 2
    >>> a, b = (bursts * rng.normal(size=bursts.shape)).T
    >>> X = np.column_stack([a + 0.8 * b, 0.7 * np.roll(a, 4) + np.roll(b, -3)])
    >>> found = InfomaxIVA(frame_length=512).fit_transform(X)
    >>> np.abs(np.corrcoef([a, b], found.T)[:2, 2:]).max(axis=1).round(2)
    array([1., 1.])
    """

    components_: Array
    mixing_: Array
    n_features_in_: int

    def __init__(
        self,
        n_components: int | None = None,
        *,
        frame_length: int = 4096,
        n_steps: int = 40,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.frame_length = frame_length
        self.n_steps = n_steps
        self.n_jobs = n_jobs

    @threaded
    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the sources of X (samples x microphones)."""
        longest = MAX_FRAME_LENGTH
        check_number("frame_length", self.frame_length, at_least=2, at_most=longest, whole=True)
        check_number("n_steps", self.n_steps, at_least=1, at_most=MAX_STEPS, whole=True)
        signals = check_numbers(self, X, reset=True, min_rows=2)
        if (n := signals.shape[1]) > MAX_CHANNELS:
            raise ValueError(
                f"There are {n:,} channels, and the limit with delays is {MAX_CHANNELS}. "
                "Check that rows are samples, or choose some."
            )
        kept = n if self.n_components is None else self.n_components
        check_number("n_components", kept, at_least=1, at_most=n, whole=True)
        fewest = _FRAMES_A_CHANNEL * n
        hop = self.frame_length // 2
        while hop > 1 and len(signals) < fewest * hop:
            hop //= 2
        most = max(min(_MOST_VALUES // (hop * n * n), _MOST_FRAMES), fewest)
        spectra = sample_spectra(signals, 2 * hop, most)
        if not spectra.any():
            raise ValueError("Every column is flat, so there is nothing to learn.")

        found = separate(spectra, self.n_steps)
        mixing = np.linalg.inv(found.unmixing)
        # A microphone that is all but dead hears no source.
        heard = np.einsum("fii->i", found.covariance).real
        gains = mixing[:, np.argmax(heard > 1e-4 * heard.max())]
        unmixing = gains[:, :, None] * found.unmixing
        loudness = np.einsum("fki,fki->k", unmixing @ found.covariance, unmixing.conj()).real
        order = np.argsort(-loudness, kind="stable")[:kept]
        self.components_ = unmixing[:, order]
        self.mixing_ = (mixing / np.where(gains == 0, 1, gains)[:, None])[:, :, order]
        return self

    @threaded
    def transform(self, X: Any) -> Array:
        """The sources: samples x components."""
        signals = check_numbers(self, X, reset=False)
        return filter_spectra(signals - signals.mean(axis=0), self.components_)

    @threaded
    def remove(self, X: Any, components: int | Iterable[int]) -> Array:
        """What each microphone would have heard without these sources."""
        signals = check_numbers(self, X, reset=False)
        chosen = chosen_components(components, self._n_features_out)
        removal = self.mixing_[:, :, chosen] @ self.components_[:, chosen]
        return signals - filter_spectra(signals - signals.mean(axis=0), removal)

    @property
    def _n_features_out(self) -> int:
        return int(self.components_.shape[1])
