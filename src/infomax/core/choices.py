"""What both the library and its commands offer. It loads nothing, so that help stays instant."""

import math

ARTEFACTS = ("eye", "muscle", "heart", "line")
DEVICES = ("cpu", "cuda")
KINDS = ("continuous", "rounded", "category", "date", "constant", "identifier", "ignored")
WHITENING_METHODS = ("zca", "pca", "cholesky", "zca-cor", "pca-cor")
MEASURING_METHODS = ("auto", "counts", "plugin", "gaussian", "ksg", "filter")
MAX_PERMUTATIONS, MAX_LAGS, MAX_HISTORY = 100_000, 1000, 100  # Of one measure.
UNITS = {"nats": 1.0, "bits": math.log(2)}
MAX_STARTS = 100  # Of ICA.
MAX_UNITS = 40_000  # In one network.
