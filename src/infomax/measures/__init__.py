"""Entropy, mutual information and total correlation."""

from infomax.measures.information import entropy, mutual_information, total_correlation
from infomax.measures.pairs import InformationMatrix, information_matrix, information_scores
from infomax.measures.patterns import PatternInformation, information_bounds, pattern_information
from infomax.measures.question import Estimate
from infomax.measures.transfer import transfer_entropy

__all__ = [
    "Estimate",
    "InformationMatrix",
    "PatternInformation",
    "entropy",
    "information_bounds",
    "information_matrix",
    "information_scores",
    "mutual_information",
    "pattern_information",
    "total_correlation",
    "transfer_entropy",
]
