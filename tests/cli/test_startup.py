import subprocess
import sys

import numpy as np
import pytest

COMMANDS = """
import sys
from infomax.cli import main
for line in sys.argv[1:]:
    main(line.split(), standalone_mode=False)
    assert not {"scipy.stats._stats_py", "pandas"} & set(sys.modules), line
"""


def test_commands_load_neither_pandas_nor_scipy_stats(tmp_path, rng):
    np.save(tmp_path / "t.npy", rng.laplace(size=(200, 3)))
    (tmp_path / "l.tsv").write_text("cat\tk a t\ntack\tt a k\n")
    lines = ["fit t.npy -o m.npz", "sample m.npz", "map t.npy --no-figure"]
    lines += [f"{name} m.npz t.npy" for name in ("encode", "decode", "score", "impute")]
    lines += [f"{name} t.npy" for name in ("whiten", "unmix", "outliers", "measure")]
    lines += ["lexicon train l.tsv -o l.npz", "lexicon read l.npz act"]
    command = [sys.executable, "-c", COMMANDS, *lines]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "use", ["from scipy import stats", "import scipy.stats.distributions, scipy.stats as stats"]
)
def test_they_can_still_be_imported(use):
    start = "from infomax.cli.startup import load_libraries\nload_libraries()\nimport pandas"
    program = f"{start}\n{use}\nassert stats.norm.cdf(pandas.Series([0])) == 0.5"
    subprocess.run([sys.executable, "-c", program], check=True)
