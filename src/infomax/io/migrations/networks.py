"""Networks and maps."""

import numpy as np

from infomax.io.migrations import Saved, migration


@migration(1, "KohonenMap")
def _share_rows_among_units(som: Saved) -> None:
    """Format 1 did not count each unit's rows."""
    if "components_" in som.fields:
        n_units = len(som.fields["components_"])
        sizes = np.full(n_units, som.fields["n_samples_seen_"] // n_units)
        som.fields |= {"unit_sizes_": sizes, "unit_means_": None}
