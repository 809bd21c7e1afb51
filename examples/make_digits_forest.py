"""Make digits-forest.csv: the votes of a forest's trees on digits that it was not trained on.

The digits and their labels ship with scikit-learn. They are from E. Alpaydin and C. Kaynak's
Optical Recognition of Handwritten Digits, in the UCI repository.
"""

import csv
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

images, digits = load_digits(return_X_y=True)
train, test = train_test_split(range(len(digits)), test_size=300, random_state=0, stratify=digits)
forest = RandomForestClassifier(n_estimators=64, random_state=0).fit(images[train], digits[train])
answers = [forest.classes_[tree.predict(images[test]).astype(int)] for tree in forest.estimators_]

with Path(__file__).with_name("digits-forest.csv").open("w", newline="") as file:
    rows = csv.writer(file, lineterminator="\n")
    rows.writerow(["item", "voter", "answer", "truth"])
    for place, image in enumerate(test):
        for tree, votes in enumerate(answers):
            rows.writerow([image, f"tree{tree}", votes[place], digits[image]])
