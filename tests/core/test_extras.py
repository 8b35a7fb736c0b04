import pytest

from infomax.core.extras import require


@pytest.mark.parametrize("extra", ["mne", "dask", "cmudict"])
def test_a_missing_extra_gives_a_command_that_needs_no_clone(extra):
    with pytest.raises(ModuleNotFoundError, match=rf'Run: pip install .*"{extra}\S*>=') as raised:
        require("no_such_module", extra)
    assert "numpy" not in str(raised.value) and "pytest" not in str(raised.value)
