"""Lay handwritten digits out on a Kohonen map, then name new ones by where they land."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from infomax import KohonenMap
from infomax.plot import save_figure
from infomax.plot.maps import label_map

# Alpaydin and Kaynak's 1,797 digits, of 8 x 8 pixels each.
images, digits = load_digits(return_X_y=True)
train, test, train_digits, test_digits = train_test_split(images, digits, random_state=0)

som = KohonenMap((14, 14), topology="hexagonal", random_state=0).fit(train)  # It sees no labels.
print(f"Mean distance to the nearest unit: {som.quantization_error(test):.1f}")
print(f"Digits whose two nearest units do not touch: {som.topographic_error(test):.0%}")

guesses = som.label_map(train, train_digits).ravel()[som.predict(test)]
print(f"New digits named correctly: {np.mean(guesses == test_digits):.0%}")

save_figure(label_map(som, train, train_digits), "digit_map.png")
