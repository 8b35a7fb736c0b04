"""Model a table: encode it, decode it, and generate new rows, with or without conditions."""

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from infomax import MaxEntFilter
from infomax.plot import save_figure
from infomax.plot.tables import column_pairs

# Wolberg, Street and Mangasarian's measurements of the cell nuclei in 569 breast masses.
cells = load_breast_cancer()
table = pl.DataFrame(cells.data[:, :8], list(cells.feature_names[:8]))
table = table.with_columns(diagnosis=pl.Series(cells.target_names[cells.target]))
train, test = train_test_split(table, test_size=0.2, random_state=0)

model = MaxEntFilter(random_state=0).fit(train)
print(model.summary())
print(f"Held-out log-density: {model.score(test):.1f} nats a row")

decoded = model.inverse_transform(model.transform(test))
error = np.abs(decoded.drop("diagnosis").to_numpy() - test.drop("diagnosis").to_numpy()).max()
print(f"Largest error after encoding and decoding: {error:.0e}")

for diagnosis in cells.target_names:
    made = model.sample(1000, given={"diagnosis": diagnosis}, random_state=0)["mean area"]
    real = table.filter(diagnosis=diagnosis)["mean area"]
    print(f"Median area if {diagnosis}: {real.median():.0f} real, {made.median():.0f} generated")

pairs = [
    ("mean radius", "mean area"),
    ("mean concavity", "mean concave points"),
    ("mean area", "mean texture"),
]
save_figure(column_pairs(table, model.sample(len(table), random_state=0), pairs), "table.png")
