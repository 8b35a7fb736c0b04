"""The bridge to MNE-Python: fitting ICA to a recording, and cleaning the recording with it."""

from infomax.mne.artefacts import Artefact, find_artefacts
from infomax.mne.cleaning import remove_components
from infomax.mne.fitting import fit_ica

__all__ = ["Artefact", "find_artefacts", "fit_ica", "remove_components"]
