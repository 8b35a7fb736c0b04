"""Steps for the linear filters."""

from infomax.io.migrations import Saved, migration


@migration(1, "InfomaxICA")
def _one_start(saved: Saved) -> None:
    saved.fields["stability_"] = None
