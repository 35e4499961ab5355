"""The width that 95% on 500 random labels really needs, beside the formula's."""

import shatterlab as sl

search = sl.find_width(
    d=8, n=500, accuracy=0.95, repeats=4, standardize=True, lr=0.01, patience=100
)
print(search.trials[["width", "measured", "estimated"]].round(3).to_string(index=False))
print(search)
