"""The commands as whole processes, beside the short scripts that one would otherwise write."""

import everything_jobs as inputs  # isort: skip

import functools
import time
from functools import partial
from pathlib import Path

import polars as pl
import reading
import tables
from everything_jobs import NO_ROWS, Cost, Job, Peer

import infomax
from infomax.io.tables import write_table

SIZES = (300, 10_000, 100_000)
SCRIPT = """
import sys, polars as pl
table = pl.read_csv(sys.argv[1])
X = table.to_numpy()
{}
pl.DataFrame(result).write_csv(sys.argv[2])
"""
SCRIPTS = {
    "whiten": (
        "PCA script",
        "from sklearn.decomposition import PCA\nresult = PCA(whiten=True).fit_transform(X)",
    ),
    "unmix": (
        "FastICA script",
        "from sklearn.decomposition import FastICA\nresult = FastICA().fit_transform(X)",
    ),
    "outliers": (
        "IsolationForest script",
        "from sklearn.ensemble import IsolationForest\n"
        "result = table.with_columns(odd=IsolationForest().fit(X).score_samples(X)).sort('odd')",
    ),
}


def process(*arguments, **options):
    """The cost of a whole process. One that had kernels to compile is run again."""
    started = time.time()
    cost = tables.run(*arguments, **options)
    kernels = Path(infomax.__file__).parent.rglob("*.nbc")
    if any(path.stat().st_mtime > started for path in kernels):
        cost = tables.run(*arguments, **options)
    return Cost(*cost.values())


def table_commands(folder):
    model_path, out = folder / "model.npz", folder / "out.csv"

    @functools.cache
    def model():
        fitted = infomax.MaxEntFilter(random_state=0).fit(inputs.records(3000))
        infomax.save(fitted, model_path)
        return fitted

    def codes(size):
        return pl.DataFrame(model().transform(inputs.records(size)), model().column_kinds_.keys())

    makers = {
        "RECORDS": inputs.records,
        "DRIFTED": inputs.drifted_records,
        "CODES": codes,
        "NUMBERS": lambda size: inputs.polars_frame(size).select(pl.all().round(5)),
        "SIGNALS": lambda size: pl.DataFrame(inputs.signals(size).round(5)),
        "SERIES": lambda size: pl.DataFrame(inputs.driven(size).round(5)),
    }

    @functools.cache
    def argument(word, size):
        if word in makers:
            write_table(makers[word](size), path := folder / f"{word}{size}.csv")
            return path
        if word == "MODEL":
            return model() and model_path
        return {"N": size, "OUT": out}.get(word, word.replace("./", f"{folder}/"))

    def ours(line, size):
        return process(*(argument(word, size) for word in line.split()))

    def theirs(script, table, size):
        return process(argument(table, size), out, program=("-c", SCRIPT.format(script)))

    for line in ["--help", "demo -o ./demo", "reproduce xor -o ./xor.html"]:
        yield Job(f"infomax {line.split(' -o')[0]}", NO_ROWS, partial(ours, line))
    for line in [
        "fit RECORDS -o ./fitted.npz",
        "encode MODEL RECORDS -o OUT",
        "decode MODEL CODES -o OUT",
        "score MODEL RECORDS -o OUT",
        "impute MODEL RECORDS -o OUT",
        "sample MODEL -n N -o OUT",
        "sample MODEL -n N -o OUT --given visits=5..9; given a range",
        "predict MODEL RECORDS -c place -o OUT",
        "report MODEL RECORDS -o ./report.html",
        "compare RECORDS DRIFTED",
        "compare RECORDS DRIFTED -o ./compared.html; with its page",
        "outliers NUMBERS -o OUT",
        "measure RECORDS -o OUT",
        "measure SERIES -o OUT --transfer; transfer entropy",
        "whiten NUMBERS -o OUT",
        "unmix SIGNALS -o OUT",
        "map NUMBERS --no-figure -o OUT",
        "map NUMBERS --no-figure -o OUT --clusters 8; 8 clusters",
    ]:
        line, *case = line.split("; ")
        name, table = line.split()[:2]
        title, script = SCRIPTS.get(name, (None, None))
        peer = Peer(title, partial(theirs, script, table)) if script else None
        yield Job(", ".join([f"infomax {name}", *case]), SIZES, partial(ours, line), peer)


def lexicon_commands(folder):
    sizes = (100, 1000, 10_000)

    @functools.cache
    def task(size):
        """A folder with a lexicon of this size, and as many new words."""
        (place := folder / f"lexicon{size}").mkdir()
        train, test = (
            [(word, " ".join(phones)) for word, phones in zip(*entries, strict=True)]
            for entries in (inputs.lexicon(size), inputs.lexicon(size, seed=1))
        )
        reading.write_task(train, test, place)
        return place

    @functools.cache
    def model():
        infomax.save(infomax.ContextReader().fit(*inputs.lexicon(1000)), folder / "reader.npz")
        return folder / "reader.npz"

    def ours(name, size):
        entries, words = task(size) / "train.tsv", task(size) / "words"
        if name == "train":
            return process("lexicon", name, entries, "-o", folder / "trained.npz")
        given = {"read": ["-i", words], "spell": ["-i", entries], "evaluate": [entries]}[name]
        return process("lexicon", name, model(), *given, "-o", folder / "said")

    phonetisaurus = functools.cache(lambda size: reading.run_phonetisaurus(task(size)))
    peers = {
        "train": Peer("Phonetisaurus", lambda size: Cost(*phonetisaurus(size)[0]), 2),
        "read": Peer("Phonetisaurus", lambda size: Cost(*phonetisaurus(size)[2]), 2),
    }
    for name in ("train", "read", "spell", "evaluate"):
        yield Job(f"infomax lexicon {name}", sizes, partial(ours, name), peers.get(name))


def command_jobs(folder):
    yield "Commands", [*table_commands(folder), *lexicon_commands(folder)]
