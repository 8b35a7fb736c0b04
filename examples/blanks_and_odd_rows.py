"""Clean a table: find the rows that were mistyped, then fill the blanks, with intervals."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

from infomax import MaxEntFilter, NoveltyDetector
from infomax.plot import save_figure

# Efron, Hastie, Johnstone and Tibshirani's 442 diabetes patients.
truth = load_diabetes(scaled=False).data
TOTAL, LDL = 4, 5  # Two measures of cholesterol.

# Damage it. Most swapped values are plausible alone, and odd only beside the rest of their row.
rng = np.random.default_rng(0)
swapped = rng.choice(len(truth), 6, replace=False)
table = np.where(rng.random(truth.shape) < 0.15, np.nan, truth)
table[swapped, TOTAL], table[swapped, LDL] = truth[swapped, LDL], truth[swapped, TOTAL]
blank = np.isnan(table[:, LDL])

odd = NoveltyDetector(contamination=0.02, random_state=0).fit_predict(table) == -1
print(f"Swapped rows found: {odd[swapped].sum()} of {len(swapped)}, among {odd.sum()} flagged")

model = MaxEntFilter(random_state=0).fit(table[~odd])
best, low, high = (each[blank, LDL] for each in model.impute(table, interval=0.9))
real = truth[blank, LDL]
print(f"Median error of the filled values: {np.median(np.abs(best - real)):.1f}")
mean = np.nanmean(table[:, LDL])
print(f"Median error of the column's mean: {np.median(np.abs(mean - real)):.1f}")
print(f"True values within their 90% interval: {np.mean((low <= real) & (real <= high)):.0%}")

figure = Figure(figsize=(9, 4), layout="constrained")
left, right = figure.subplots(1, 2)
left.plot(table[:, TOTAL], table[:, LDL], ".", color="0.6", ms=4)
left.plot(table[swapped, TOTAL], table[swapped, LDL], "x", color="#D55E00", label="Swapped")
left.plot(table[odd, TOTAL], table[odd, LDL], "o", color="k", mfc="none", ms=10, label="Flagged")
left.set(title="Odd rows", xlabel="Total cholesterol", ylabel="LDL cholesterol")
left.legend()
right.axline((100, 100), slope=1, color="0.6", linewidth=1)
right.errorbar(real, best, [best - low, high - best], fmt=".", color="#0072B2", elinewidth=0.7)
right.set(title="Blanks", xlabel="True LDL cholesterol", ylabel="Filled value and 90% interval")
save_figure(figure, "blanks_and_odd_rows.png")
