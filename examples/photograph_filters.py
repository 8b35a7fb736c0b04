"""Learn edge detectors from photographs, as the independent components of small patches.

Name images of your own on the command line, or use the two that come with scikit-learn
(by danielbuechele, CC BY 2.0).
"""

import sys

from scipy.stats import kurtosis
from sklearn.datasets import load_sample_images

from infomax import InfomaxICA, Whitening
from infomax.io.images import read_image, sample_patches
from infomax.plot import save_figure
from infomax.plot.filters import linear_filters

SIDE = 10
images = [read_image(path) for path in sys.argv[1:] or load_sample_images().filenames]
# Every other pixel, because a JPEG's finest detail is mostly its compression.
patches = sample_patches([image[::2, ::2] for image in images], SIDE, 30_000, random_state=0)

# An edge is rare and strong, and must not be set aside as a spike.
ica = InfomaxICA(extended=False, reject_spikes=False, tol=1e-3, random_state=0).fit(patches)
for name, model in {"Whitening": Whitening().fit(patches), "ICA": ica}.items():
    print(f"{name}: mean kurtosis of the outputs {kurtosis(model.transform(patches)).mean():.1f}")

save_figure(linear_filters(ica, (SIDE, SIDE)), "photograph_filters.png")
