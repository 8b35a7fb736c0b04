"""Migrations of the table model."""

from infomax.io.migrations import Saved, migration


@migration(1, "MaxEntFilter")
def _a_mixture_without_rules_or_trees(saved: Saved) -> None:
    assert saved.parameters is not None
    if saved.fields:  # A stack also holds its layers unfitted.
        saved.parameters["trees"] = False
        parts = {"rulebook": Saved("Rulebook", {"rules": []}), "stage": None}
        saved.fields["distribution_"] = Saved(
            "TableDistribution", {"density": saved.fields.pop("density_"), **parts}
        )
