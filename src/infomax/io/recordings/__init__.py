"""EEG and MEG recordings, through MNE-Python."""

from infomax.io.recordings.channels import brain_channels, near_the_eyes, scalp_layout
from infomax.io.recordings.reading import (
    Recording,
    is_recording,
    joined,
    quiet_mne,
    read_recording,
    recording_suffix,
)
from infomax.io.recordings.writing import rehearse_writing, write_recording

__all__ = [
    "Recording",
    "brain_channels",
    "is_recording",
    "joined",
    "near_the_eyes",
    "quiet_mne",
    "read_recording",
    "recording_suffix",
    "rehearse_writing",
    "scalp_layout",
    "write_recording",
]
