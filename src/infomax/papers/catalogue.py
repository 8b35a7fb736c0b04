"""The experiments by name. Reading this list loads no numerical library."""

from collections.abc import Sequence
from typing import NamedTuple


class Experiment(NamedTuple):
    """`module`, in this package, has a function of the same name, with underscores for hyphens."""

    name: str
    title: str
    part: str
    module: str


_PARTS = {
    "Campa et al.: the noisy linear channel": [
        ("dropout", "Components drop out as the noise grows", "channel"),
        ("ascent", "Gradient ascent meets the closed form", "channel"),
        ("input-noise", "Noise on the input", "channel"),
    ],
    "Smith, chapters 1 and 2: unsupervised networks": [
        ("weight-paths", "Weight paths of the principal-component networks", "principal"),
        ("settling", "Settling takes longer in larger networks", "principal"),
        ("oscillation", "Units that update together oscillate", "principal"),
        ("detectors", "Feature detectors for letters", "features"),
        ("frozen-weights", "Lateral weights alone decorrelate", "features"),
        ("bars", "Földiák's network finds bars", "features"),
        ("alphabet", "Frequent patterns get sparser codes", "features"),
        ("competition", "Competitive learning needs a conscience", "maps"),
        ("kohonen", "A Kohonen map unfolds", "maps"),
        ("linsker", "Linsker's receptive fields", "maps"),
        ("orientation-map", "Linsker's orientation map", "maps"),
    ],
    "Smith, chapter 3: reading aloud": [
        ("reading", "The six scores, and typical errors", "reading"),
        ("non-words", "Reading non-words", "reading_proposals"),
        ("lesions", "Lesions give a double dissociation", "reading_proposals"),
        ("boundaries", "Marking a word's ends", "reading_proposals"),
        ("correction", "Error correction", "reading_proposals"),
    ],
    "Smith, chapter 4: the maximum-entropy principle": [
        ("entropies", "The entropy of a few outcomes", "principle"),
        ("noisy-points", "Four points under noise", "principle"),
        ("xor", "Uncorrelated is not independent", "principle"),
        ("lumps", "A lumpy density, flattened and regenerated", "principle"),
        ("smoothness", "Input noise favours smooth maps", "principle"),
    ],
    "Smith, chapter 5: filters for vision": [
        ("filter-banks", "Filters for four covariances", "vision"),
        ("localised", "The filters with the shortest wiring", "vision"),
        ("rotations", "The same filters, by descent on plane rotations", "vision"),
        ("rejected-filters", "Cholesky's filter, and filters for small squares", "vision"),
        ("photographs", "Filters learnt from photographs", "vision"),
    ],
    "Smith, chapter 6: a network that raises entropy": [
        ("pair-energies", "Distance between pairs is not entropy", "rules"),
        ("digit-weights", "The digit network's weights over time", "rules"),
        ("digit-responses", "The digit network's responses", "rules"),
        ("ingredients", "What each part of the digit network does", "rules"),
        ("duplicates", "Duplicated units, beside Földiák's network", "rules"),
        ("room", "Frequent patterns get more room", "rules"),
        ("bound", "A bound on the information does better", "rules"),
    ],
    "Smith, chapter 7: future work": [
        ("lines", "A non-linear filter for straight lines", "future"),
        ("layered", "Layers with limited connectivity", "future"),
        ("stages", "Each stage of the filter removes what the last one left", "future"),
        ("amorphous", "A network without layers", "future"),
    ],
}
EXPERIMENTS = {
    name: Experiment(name, title, part, module)
    for part, entries in _PARTS.items()
    for name, title, module in entries
}


def choose(names: Sequence[str] = ()) -> list[Experiment]:
    """The experiments with these names, in the publications' order; all if none is named.

    >>> [experiment.module for experiment in choose(["XOR", "input_noise"])]
    ['channel', 'principle']
    """
    wanted = [name.strip().lower().replace("_", "-") for name in names]
    if unknown := [name for name in wanted if name not in EXPERIMENTS]:
        raise ValueError(
            f"There is no experiment named {unknown[0]!r}. Choose from {', '.join(EXPERIMENTS)}."
        )
    return [each for name, each in EXPERIMENTS.items() if name in wanted or not wanted]
