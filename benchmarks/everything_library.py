"""The library's jobs. An estimator's methods are found by looking, so none is left untimed."""

import everything_jobs as inputs  # isort: skip

import copy
import functools
import inspect
from functools import partial

import everything_peers as others
import numpy as np
import pandas as pd
from everything_jobs import NO_ROWS, Job, Peer, in_process
from everything_peers import AuxIVA, Cholesky, Flow, FlowSOM, Picard, TreeImputer, XPySom
from information import ksg_on_trees
from scipy.stats import differential_entropy
from sklearn.base import clone
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA, FastICA, IncrementalPCA
from sklearn.ensemble import IsolationForest
from sklearn.feature_selection import mutual_info_regression

import infomax as im
from infomax import measures
from infomax.io.tables import read_table, write_table

LEARNING = ("fit", "partial_fit", "fit_transform", "fit_predict")
# Every other method takes the rows, or nothing.
ARGUMENTS = {
    "inverse_transform": lambda model, X: [model.transform(X)],
    "sample": lambda _, X: [len(X)],
    "remove": lambda _, X: [X, [0]],
    "label_map": lambda _, X: [X, np.arange(len(X)) % 5],
    "fit_covariance": lambda _, X: [np.cov(X.T)],
    "grow": lambda *_: [],
    "cluster_units": lambda *_: [10],
    "predict_clusters": lambda _, X: [X, 10],
}
NEED_NO_FIT = ("fit_covariance", "grow")
ROWLESS = (*NEED_NO_FIT, "cluster_units")
LAZY = ("conditional",)  # The work is in what its result is asked, so it has jobs of its own.
NEED_MANY_ROWS = (*LEARNING, "information", "information_removed", "report")


def public_methods(model):
    names = [name for name in dir(type(model)) if not name.startswith(("_", "set_", "get_"))]
    found = [n for n in names if n not in LAZY and inspect.isfunction(getattr(type(model), n))]
    return sorted((name for name in found if hasattr(model, name)), key=lambda n: n not in LEARNING)


def takes_rows(model, method):
    return method not in ROWLESS and bool(inspect.signature(getattr(model, method)).parameters)


def finished(model):
    """A copy of a table model has its predictors, so no query is timed while they are learnt."""
    return copy.deepcopy(model) if isinstance(model, im.MaxEntFilter) else model


def method_costs(make, table, usual):
    """For each method's name, its cost by size. Queries go to one fit on the usual size."""
    fitted = functools.cache(lambda: finished(make().fit(table(usual))))

    def prepare(method, size):
        X = table(size or usual)
        if method in LEARNING:
            return lambda: getattr(make(), method)(X)
        model = make() if method in NEED_NO_FIT else fitted()
        if method in ARGUMENTS:
            return partial(getattr(model, method), *ARGUMENTS[method](model, X))
        return partial(getattr(model, method), *[X][: takes_rows(model, method)])

    return lambda method: in_process(partial(prepare, method))


def estimator(model, case, table, usual, methods=None, peers=(), small=500):
    """Jobs for the methods, by default all. A peer is (class, methods or None, sizes it runs)."""
    ours = method_costs(partial(clone, model), table, usual)
    rivals = [(make, method_costs(make, table, usual), *rest) for make, *rest in peers]
    for method in methods.split() if methods else public_methods(model):
        sizes = (small if method in NEED_MANY_ROWS else 1, usual, 10 * usual)
        matching = (
            Peer(type(make()).__name__, costs(method), n_sizes)
            for make, costs, only, n_sizes in rivals
            if (method in only.split() if only else hasattr(make(), method))
        )
        name = f"{type(model).__name__}.{method}, {case}"
        sizes = sizes if takes_rows(model, method) else NO_ROWS
        yield Job(name, sizes, ours(method), next(matching, None))


def table_jobs():
    model = im.MaxEntFilter(random_state=0)
    flow = [(Flow, "fit", 1), (Flow, "inverse_transform sample", 2), (Flow, None, 3)]
    main = "fit transform inverse_transform score_samples sample explain"
    yield from estimator(model, "10 columns", inputs.curved, 3000, peers=flow, small=100)
    plain = clone(model).set_params(trees=False)
    yield from estimator(plain, "no trees", inputs.curved, 3000, main, flow, small=100)
    yield from estimator(model, "60 columns", inputs.wide(60), 500, main, small=200)
    yield from estimator(model, "float32", inputs.single, 3000, "score_samples", flow)
    trees = [(TreeImputer, "impute", 2)]
    yield from estimator(model, "20 columns, gappy", inputs.gappy, 1000, f"{main} impute", trees)
    imputer = clone(model).set_params(output="imputed")
    yield from estimator(imputer, "imputed, 20 columns, gappy", inputs.gappy, 1000, "fit_transform")
    sparse = partial(inputs.gappy, width=60)
    yield from estimator(model, "60 columns, gappy", sparse, 300, "impute score_samples")
    queries = "transform inverse_transform score_samples sample impute"
    yield from estimator(model, "Polars records", inputs.records, 3000, f"fit_transform {queries}")
    yield from estimator(model, "pandas records", inputs.pandas_records, 3000, "impute sample")
    yield from estimator(model, "200 labels", inputs.many_labels, 3000, f"fit {queries}")
    fitted = functools.cache(lambda: finished(clone(model).fit(inputs.gappy(1000))))
    for name, ask in {
        "impute, intervals": lambda X: fitted().impute(X, interval=0.9),
        "impute, 5 draws": lambda X: fitted().impute(X, draws=5),
        "sample, given 1 of 20": lambda X: fitted().sample(len(X), given={0: 1.0}),
    }.items():
        yield function(f"MaxEntFilter.{name}", inputs.gappy, 1000, ask)
    mixed = functools.cache(lambda: finished(clone(model).fit(inputs.records(3000))))
    ruled = clone(model).set_params(rules=["price >= 0", "visits + price >= 0"])
    yield from estimator(ruled, "declared rules", inputs.records, 1000, "fit sample")
    for name, ask in {
        "sample, given a range": lambda X: mixed().sample(len(X), {"visits": slice(5, 9)}),
        "sample, given a set": lambda X: mixed().sample(len(X), {"grade": {"a", "c"}}),
        "conditional, a label": lambda X: mixed().conditional(X, "place").probabilities,
        "conditional, quantiles": lambda X: mixed().conditional(X, "x3").quantiles([0.1, 0.5, 0.9]),
    }.items():
        yield function(f"MaxEntFilter.{name}", inputs.records, 1000, ask)


def outlier_jobs():
    detector, forest = im.NoveltyDetector(random_state=0), [(IsolationForest, None, 3)]
    yield from estimator(detector, "10 columns", inputs.curved, 5000, peers=forest)
    yield from estimator(detector, "60 columns", inputs.wide(60), 2000, "fit_predict", forest)
    yield from estimator(detector, "20 columns, gappy", inputs.gappy, 2000, "fit_predict", forest)
    yield from estimator(detector, "200 labels", inputs.many_labels, 2000, "fit_predict")


def linear_jobs():
    model, rows = im.Whitening(), inputs.wide(36)
    pca = partial(PCA, whiten=True, svd_solver="covariance_eigh")
    peers = [(pca, None, 3), (partial(IncrementalPCA, whiten=True), "partial_fit", 3)]
    yield from estimator(model, "36 columns", rows, 10_000, peers=peers)
    for case, table, usual in [
        ("4 columns", inputs.wide(4), 100_000),
        ("36 columns, float32", partial(inputs.single, width=36), 10_000),
        ("36 columns, pandas", partial(inputs.pandas_frame, width=36), 10_000),
        ("36 columns, Polars", partial(inputs.polars_frame, width=36), 10_000),
    ]:
        yield from estimator(model, case, table, usual, "fit transform", peers)
    for method, peer in [("zca", pca), ("pca", pca), ("cholesky", Cholesky)]:
        model, case = im.Whitening(method), f"{method}, 1,024 columns"
        yield from estimator(model, case, inputs.wide(1024), 2000, "fit", [(peer, None, 3)], 1100)
    yield from estimator(im.LocalWhitening((6, 6)), "6 x 6", rows, 10_000)
    peers = [(partial(PCA, 8, svd_solver="covariance_eigh"), None, 3)]
    yield from estimator(im.InfomaxChannel(8), "8 of 36", rows, 10_000, peers=peers)

    fastica = partial(FastICA, whiten_solver="eigh", random_state=0)
    peers = [(Picard, "fit", 2), (fastica, "transform inverse_transform", 3)]
    model = im.InfomaxICA(random_state=0)
    yield from estimator(model, "16 channels", inputs.signals, 10_000, peers=peers)
    model, peers = im.InfomaxICA(orthogonal=True, random_state=0), [(fastica, "fit", 3)]
    yield from estimator(model, "orthogonal", inputs.signals, 10_000, "fit", peers)
    model = im.InfomaxICA(n_starts=10, random_state=0)
    yield from estimator(model, "10 starts", inputs.signals, 10_000, "fit")
    model, peers = im.InfomaxIVA(), [(AuxIVA, None, 3)]
    yield from estimator(model, "2 talkers", inputs.talkers, 100_000, peers=peers, small=20_000)
    for name in ("fit_ica", "find_artefacts", "remove_components"):
        cost = in_process(partial(recording_job, name))
        yield Job(f"mne.{name}, 16 channels", (2000, 10_000, 100_000), cost)
    yield from estimator(im.SquashingFilter(random_state=0), "10 columns", inputs.curved, 2000)
    model = im.Stack([im.Whitening(), im.InfomaxICA()], random_state=0)
    yield from estimator(model, "two layers", inputs.signals, 5000)


def recording_job(name, size):
    fit = partial(im.mne.fit_ica, raw := inputs.recording(size), random_state=0)
    if name == "fit_ica":
        return fit
    return partial(getattr(im.mne, name), fit(), raw, *[[0]] * (name == "remove_components"))


def network_jobs():
    rows, seed = inputs.wide(36), {"random_state": 0}
    model, peers = im.KohonenMap((20, 20), **seed), [(XPySom, "hit_map label_map", 2)]
    peers += [(XPySom, None, 3)]
    yield from estimator(model, "36 columns", rows, 5000, peers=peers, small=1000)
    yield from estimator(model, "20 columns, gappy", inputs.gappy, 5000, "fit predict")
    model = im.KohonenMap((20, 20), algorithm="online", **seed)
    yield from estimator(model, "online", rows, 5000, "fit", [(FlowSOM, "fit", 2)])
    peers = [(partial(MiniBatchKMeans, 32, **seed), None, 3)]
    yield from estimator(im.CompetitiveNetwork(32, **seed), "32 units", rows, 10_000, peers=peers)
    peers = [(partial(IncrementalPCA, 4), None, 3)]
    yield from estimator(im.StreamingPCA(4), "4 of 36", rows, 10_000, peers=peers)
    yield from estimator(im.StreamingPCA(4), "4 of 600", inputs.wide(600), 500, "fit", peers, 100)
    # Nothing else applies these rules a row at a time, so only their queries have a peer.
    peers = [(partial(PCA, 4), "transform inverse_transform", 3)]
    for kind in (im.OjaNetwork, im.SangerNetwork, im.LateralPCA):
        yield from estimator(kind(4, **seed), "4 of 36", rows, 10_000, peers=peers)
    for kind in (im.FoldiakNetwork, im.FeatureDetectorNetwork, im.EntropyNetwork):
        yield from estimator(kind(12, **seed), "12 units", inputs.sparse_pixels, 2000)
    yield from estimator(im.LinskerNetwork(**seed), "6 x 6", rows, 5000)


def function(name, table, usual, ours, peer_name=None, peer=None, n_sizes=3):
    def cost(call):
        return in_process(lambda size: partial(call, table(size)))

    sizes = (usual // 10, usual, 10 * usual)
    return Job(name, sizes, cost(ours), Peer(peer_name, cost(peer), n_sizes) if peer else None)


def measure_jobs():
    rows, mi = inputs.curved, im.mutual_information
    sklearn = "mutual_info_regression"

    def first_pair(X):
        return mutual_info_regression(X[:, :1], X[:, 1])

    def all_pairs(X):
        return [mutual_info_regression(X[:, :j], X[:, j]) for j in range(1, X.shape[1])]

    def triples(estimate, **settings):
        return lambda X: estimate(X[:, :3], X[:, 3:6], **settings)

    def against_first(score):
        return lambda X: score(X[:, 1:], X[:, 0])

    def of_columns(measure, **settings):
        return lambda X: measure(*X.T, **settings)

    spacings = "SciPy", lambda X: differential_entropy(X[:, 0])
    yield function("entropy, 1 column", rows, 3000, lambda X: im.entropy(X[:, 0]), *spacings)
    yield function("entropy, 10 columns", rows, 1000, im.entropy)
    yield function("total_correlation, 10 columns", rows, 1000, im.total_correlation)
    name = "mutual_information"
    yield function(f"{name}, 1 + 1", rows, 3000, lambda X: mi(*X.T[:2]), sklearn, first_pair)
    trees = "KSG on KDTree", triples(ksg_on_trees)
    yield function(f"{name}, 3 + 3", rows, 1000, triples(mi), *trees)
    yield function(f"{name}, 3 + 3, KSG", rows, 3000, triples(mi, method="ksg"), *trees)
    yield function(f"{name}, given 1", rows, 1000, lambda X: mi(*X.T[:2], given=X[:, 2]))
    yield function(
        f"{name}, 200 labels", inputs.many_labels, 3000, lambda X: mi(X["place"], X["grade"])
    )
    yield function(
        f"{name}, 199 permutations", rows, 1000, lambda X: mi(*X.T[:2], permutations=199)
    )
    transfer, theirs = im.transfer_entropy, others.infomeasure_transfer
    for case, settings in [("1 + 1", {}), ("39 permutations", {"permutations": 39})]:
        ours, peer = of_columns(transfer, **settings), of_columns(theirs, **settings)
        yield function(f"transfer_entropy, {case}", inputs.driven, 2000, ours, "infomeasure", peer)
    scan = of_columns(transfer, lag=range(1, 11))
    yield function("transfer_entropy, 10 lags", inputs.driven, 2000, scan)
    name, table = "InformationSelector.fit, 6 of 59", inputs.wide(60)
    select, peer = map(against_first, (im.InformationSelector(6).fit, others.lightgbm_gains))
    yield function(name, table, 2000, select, "LightGBM", peer)
    matrix, scores = measures.information_matrix, against_first(measures.information_scores)
    yield function("information_matrix, 10 columns", rows, 2000, matrix, sklearn, all_pairs, 2)
    peer = against_first(mutual_info_regression)
    yield function("information_scores, 9 columns", rows, 2000, scores, sklearn, peer)
    for measure in (measures.pattern_information, measures.information_bounds):
        yield function(f"{measure.__name__}, 10 columns", rows, 100, partial(measure, noise=0.5))


def comparison_jobs():
    def pair(size):
        return inputs.records(size), inputs.drifted_records(size)

    def triple(size):
        return *pair(size), inputs.records(size + 2)

    def wide_pair(size):
        return inputs.gappy(2 * size, 60).reshape(2, size, -1)

    def ours(tables):
        return im.compare(*tables)

    peer = "HistGradientBoosting", lambda tables: others.classifier_auc(*tables), 2
    yield function("compare, records", pair, 3000, ours, *peer)
    yield function("compare, records and a holdout", triple, 3000, ours)
    yield function("compare, 60 columns, gappy", wide_pair, 1000, ours)


def reader_jobs(kind):
    fitted = functools.cache(lambda: kind().fit(*inputs.lexicon(1000)))
    columns = {"fit": (0, 1), "evaluate": (0, 1), "score": (0, 1), "spell": (1,)}
    columns["spell_nbest"] = (1,)
    one_word = ("split", "best_sounds")

    def prepare(method, size):
        call = getattr(kind() if method == "fit" else fitted(), method)
        entries = inputs.lexicon(max(size, 1), seed=method != "fit")
        if method in one_word:
            return partial(call, entries[0][0][: 2 if method == "best_sounds" else None])
        return partial(call, *(entries[j] for j in columns.get(method, (0,))))

    for method in public_methods(kind()):
        sizes = (100, 1000, 10_000) if method == "fit" else (1, 300, 3000)
        sizes = NO_ROWS if method in one_word else sizes
        yield Job(f"{kind.__name__}.{method}", sizes, in_process(partial(prepare, method)))


def file_jobs(folder):
    @functools.cache
    def saved():
        model = im.MaxEntFilter(random_state=0).fit(inputs.records(3000))
        im.save(model, folder / "saved.npz")
        return model

    def written(suffix, size):
        write_table(inputs.records(size), path := folder / f"records.{suffix}")
        return path

    path = folder / "saved.npz"
    yield Job("save", NO_ROWS, in_process(lambda _: partial(im.save, saved(), path)))
    yield Job("load", NO_ROWS, in_process(lambda _: saved() and partial(im.load, path)))
    for suffix, read in [("csv", pd.read_csv), ("parquet", pd.read_parquet)]:
        table = partial(written, suffix)
        yield function(f"read_table, {suffix}", table, 10_000, read_table, "pandas", read)


def library_jobs(folder):
    """(heading, jobs) for each section of the table."""
    yield "Tables", table_jobs()
    yield "Anomaly detection", outlier_jobs()
    yield "Comparing tables", comparison_jobs()
    yield "Linear filters", linear_jobs()
    yield "Networks", network_jobs()
    yield "Measures", measure_jobs()
    yield "Readers", [*reader_jobs(im.ContextReader), *reader_jobs(im.ChunkReader)]
    yield "Files", file_jobs(folder)
