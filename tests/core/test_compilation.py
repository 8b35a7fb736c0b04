import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from infomax.core import compilation

# Small enough to run uncompiled, with sizes that end part of the way through a run of lanes.
JOBS = """
import sys
import numpy as np
import infomax

rng = np.random.default_rng(0)
X = rng.laplace(size=(45, 3)) @ (np.eye(3) + 0.5)
table = np.where(rng.random(X.shape) < 0.1, np.nan, X)
table = np.c_[table, X[:, 0] > 0].astype(object)
table[:, 3] = np.where(table[:, 3], "a", "b")
if sys.argv[1] == "save":
    infomax.save(infomax.MaxEntFilter(effort=0.05, random_state=0).fit(table), "model.npz")
else:
    infomax.MaxEntFilter(effort=0.05, random_state=0).fit(table)
    infomax.NoveltyDetector(random_state=0).fit(X[:, :1]).score_samples(X[:, :1])
    infomax.ContextReader().fit(["ab", "ba"], [["A", "B"], ["B", "A"]]).predict(["aa"])
    infomax.KohonenMap((2, 2), random_state=0).fit(X)
    infomax.OjaNetwork(n_epochs=1, random_state=0).fit(X)
model = infomax.load("model.npz")
code = model.transform(table[:9])
np.savez(
    sys.argv[1],
    code=code,
    back=model.inverse_transform(code)[:, :3].astype(float),
    score=model.score_samples(table[:9]),
    filled=model.impute(table[:9])[:, :3].astype(float),
    surprise=model.explain(table[:3]).surprise,
    sources=infomax.InfomaxICA(random_state=0).fit_transform(X),
    information=infomax.mutual_information(X[:, 0], X[:, 1], method="ksg").value,
)
"""


def run(folder, *arguments, **environment):
    command = [sys.executable, *arguments]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_kernels_run_uncompiled_with_checked_indices_and_agree(tmp_path):
    run(tmp_path, "-c", JOBS, "save")
    run(tmp_path, "-c", JOBS, "plain", NUMBA_DISABLE_JIT="1")
    compiled, plain = np.load(tmp_path / "save.npz"), np.load(tmp_path / "plain.npz")
    for name in compiled:
        np.testing.assert_allclose(plain[name], compiled[name], atol=1e-3, err_msg=name)


def test_a_change_to_a_called_kernel_reaches_a_cached_caller(tmp_path):
    head = "from infomax.core.compilation import kernel\n"
    (tmp_path / "outer.py").write_text(
        f"{head}from infomax.inner import inner\n@kernel\ndef outer(): return inner()"
    )
    program = (
        "import infomax; infomax.__path__.append('.'); from infomax.outer import outer;"
        "print(outer(), len(outer.stats.cache_hits))"
    )
    printed = []
    for value in (1, 1, 22):
        (tmp_path / "inner.py").write_text(f"{head}@kernel\ndef inner(): return {value}")
        printed.append(run(tmp_path, "-c", program).split())
    assert printed == [["1", "0"], ["1", "1"], ["22", "0"]]


@pytest.mark.skipif(not compilation.IS_COMPILING, reason="nothing is cached")
def test_a_cache_that_cannot_be_written_costs_only_time(monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(numba.core.caching.IndexDataCacheFile, "save", full_disk)
    assert compilation.kernel(lambda x: x + 1)(1) == 2


def test_a_cache_that_names_a_renamed_class_is_dropped(tmp_path):
    program = "import moved; print(moved.first(moved.{0}(7)))"
    for name in ("Old", "Newer"):
        (tmp_path / "moved.py").write_text(
            "from collections import namedtuple\nfrom infomax.core.compilation import kernel\n"
            f"{name} = namedtuple('{name}', 'x')\n@kernel\ndef first(pair): return pair.x"
        )
        assert run(tmp_path, "-c", program.format(name)).split() == ["7"]
