"""Trains on a table of your own, beside the same networks on shuffled labels.

    python examples/own_data.py [TABLE LABEL]

With no arguments, it writes scikit-learn's breast-cancer data to cancer.csv and uses that.
"""

import sys

import shatterlab as sl

if len(sys.argv) == 3:
    path, label = sys.argv[1:]
else:
    from sklearn.datasets import load_breast_cancer

    path, label, cancer = "cancer.csv", "diagnosis", load_breast_cancer(as_frame=True)
    cancer.data.assign(diagnosis=cancer.target_names[cancer.target]).to_csv(path, index=False)

table = sl.read_table(path, label)
kept, held = sl.hold_out(table.y)
found = sl.compare_labels(
    table.X[kept],
    table.y[kept],
    width=[2, 128],
    repeats=2,
    standardize=True,
    test_data=(table.X[held], table.y[held]),
)
columns = ["width", "accuracy", "test_accuracy", "majority_accuracy", "shuffled_accuracy"]
print(found.table[columns].round(3).to_string(index=False))
