"""Filters or networks trained one on another (Smith 1995, ch. 7)."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from infomax.core.aliases import Array, Seed
from infomax.core.parameters import make_rng
from infomax.filters.gains import LayerGain, measure_layers


def _every_layer_has(method: str) -> Callable[[Any], bool]:
    return lambda stack: all(hasattr(layer, method) for layer in stack._templates())


class Stack(TransformerMixin, BaseEstimator):
    """Layers that learn one after another, each from the outputs of the one before.

    No layer can add information about the input, so a layer's gain is the redundancy that it
    removes: the fall in the columns' summed entropies less their joint entropy. For an invertible
    filter this follows from its Jacobian and one-dimensional entropies. For any other layer it is
    estimated from rank correlations, which miss dependence that is not monotone, and it includes
    the effect of having fewer or more outputs. It is NaN for an input with labels or blanks.

    Parameters
    ----------
    layers : list of transformers
        They are copied, not changed. Each layer's outputs are held in memory.
    random_state : optional
        Seeds the layers that have no seed of their own.

    Attributes
    ----------
    layers_ : the fitted layers.
    gains_ : (layers,), nats gained on the training rows. `report` measures other rows.

    Examples
    --------
    >>> from infomax import Whitening
    >>> X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20_000)
    >>> np.abs(Stack([Whitening(), Whitening()]).fit(X).gains_).round(1)
    array([0.5, 0. ])
    """

    layers_: list[Any]
    gains_: Array

    def __init__(self, layers: list[Any], *, random_state: Seed = None) -> None:
        self.layers = layers
        self.random_state = random_state

    def _templates(self) -> list[Any]:
        return list(self.layers) if isinstance(self.layers, list | tuple) else []

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train each layer in turn."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Train each layer in turn, and return the last one's outputs."""
        if not self._templates() or not _every_layer_has("fit_transform")(self):
            raise ValueError(f"layers must be a list of transformers, not {self.layers!r}.")
        rng, layers, outputs = make_rng(self.random_state), clone(self._templates()), X
        for layer in layers:
            seed = int(rng.integers(2**31))
            if layer.get_params().get("random_state", 0) is None:
                layer.set_params(random_state=seed)
            outputs = layer.fit_transform(outputs)
        self.gains_ = np.array([measured.gain for measured in measure_layers(layers, X)])
        self.layers_ = layers
        return outputs

    def activations(self, X: Any) -> list[Any]:
        """The outputs of every layer, first to last."""
        check_is_fitted(self)
        return [X := layer.transform(X) for layer in self.layers_]

    def transform(self, X: Any) -> Any:
        """The outputs of the last layer."""
        check_is_fitted(self)
        for layer in self.layers_:
            X = layer.transform(X)
        return X

    @available_if(_every_layer_has("inverse_transform"))
    def inverse_transform(self, X: Any) -> Any:
        """Undo the layers, last to first."""
        check_is_fitted(self)
        for layer in reversed(self.layers_):
            X = layer.inverse_transform(X)
        return X

    def report(self, X: Any) -> list[LayerGain]:
        """Each layer's gain on these rows. On held-out rows, overfitting cannot flatter it."""
        check_is_fitted(self)
        return measure_layers(self.layers_, X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        names = self.layers_[0].get_feature_names_out(input_features)
        for layer in self.layers_[1:]:
            names = layer.get_feature_names_out(names)
        return names

    @property
    def n_features_in_(self) -> int:
        return self.layers_[0].n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.layers_[0].feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self._templates() and _every_layer_has("__sklearn_tags__")(self):
            each = [get_tags(layer).input_tags for layer in self._templates()]
            tags.input_tags = each[0]
            tags.input_tags.allow_nan = all(tag.allow_nan for tag in each)
        return tags
