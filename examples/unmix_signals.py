"""Unmix five channels that all record the same sources, then take out the mains hum."""

import numpy as np
from scipy import signal

from infomax import InfomaxICA
from infomax.plot import save_figure
from infomax.plot.signals import independent_components

RATE = 250
rng = np.random.default_rng(0)
time = np.arange(60 * RATE) / RATE
truth = {
    "hum": 3 * np.sin(2 * np.pi * 50 * time),
    "pulse": 4 * np.exp(-(((time % 0.83 - 0.4) / 0.02) ** 2)),
    "rhythm": 2 * np.sin(2 * np.pi * 10.3 * time) * np.sin(0.4 * time) ** 4,
    "drift": signal.sawtooth(2 * np.pi * 0.31 * time),
    "noise": rng.laplace(scale=0.5, size=len(time)),
}
recording = np.column_stack(list(truth.values())) @ rng.normal(size=(5, 5))

ica = InfomaxICA(random_state=0).fit(recording)
sources = ica.transform(recording)
for name, source in truth.items():
    likeness = np.abs(np.corrcoef(source, sources.T)[0, 1:])
    print(f"{name}: component {likeness.argmax()}, correlation {likeness.max():.3f}")


def mains_power(columns):
    frequencies, power = signal.welch(columns, RATE, nperseg=RATE, axis=0)
    return power[frequencies == 50][0]


# With a real recording the truth is unknown, so find the hum by its spectrum.
hum = int(np.argmax(mains_power(sources) / sources.var(axis=0)))
cleaned = ica.remove(recording, [hum])
fall = 10 * np.log10(mains_power(recording).sum() / mains_power(cleaned).sum())
print(f"Removing component {hum} lowers the power at 50 Hz by {fall:.0f} dB")

figure = independent_components(sources, ica.mixing_, list("ABCDE"), rate=RATE, marked=[hum])
save_figure(figure, "unmix_signals.png")
