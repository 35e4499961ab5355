import pandas as pd
import pytest

import shatterlab as sl

QUICK = {"repeats": 4, "lr": 0.01, "max_epochs": 300, "standardize": True}


@pytest.mark.filterwarnings("ignore::shatterlab.ExtrapolationWarning")
def test_the_width_found_is_enough_and_the_next_below_is_not():
    search = sl.find_width(4, 100, 0.9, **QUICK)
    below = search.trials.query("width < @search.width")
    assert below["measured"].max() < 0.9 <= sl.verify(4, 100, search.width, **QUICK)["measured"][0]
    assert search.width <= max(1.1 * below["width"].max(), below["width"].max() + 1)
    assert search.formula_width == sl.required_width(4, 100, 0.9)
    assert f"Width {search.width} reached 0.9" in str(search)


def test_a_target_out_of_reach():
    search = sl.find_width(2, 500, 1.0, max_width=20, **QUICK)
    assert (search.width, search.formula_width) == (None, None)
    assert search.trials["width"].tolist() == [1, 2, 4, 8, 16, 20]
    assert str(search).startswith("No width up to 20 reached 1")


@pytest.mark.parametrize(
    ("width", "formula", "disagrees"),
    [
        (256, 1283, True),
        (256, 300, False),
        (256, 10**25, True),
        (None, 50, True),
        (None, 999, False),
    ],
)
def test_it_says_when_the_formula_disagrees(width, formula, disagrees):
    trials = pd.DataFrame({"width": [256], "measured": [0.9], "unconverged": [0]})
    assert ("They disagree" in str(sl.WidthSearch(width, 0.95, formula, trials))) == disagrees


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"accuracy": 95}, "accuracy must be from 0 to 1"),
        ({"accuracy": 0.3}, "accuracy must be at least 0.5"),
        ({"max_width": 0}, "max_width must be at least 1"),
        ({"lr": [0.1, 0.2]}, "lr must be one value"),
        ({"rate": 0.1}, "unexpected keyword argument 'rate'"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sl.find_width(**{"d": 2, "n": 100, "accuracy": 0.9} | change)
