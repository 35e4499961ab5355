import numpy as np
import pytest
from scipy import stats
from sklearn.cluster import KMeans

import shatterlab as sl
from reference import assert_close


def test_gaussian_points():
    X, _ = sl.random_dataset(3, 5000, distribution="gaussian")
    assert stats.kstest(X.ravel(), "norm").pvalue > 0.01
    assert_close(np.cov(X.T), np.eye(3), atol=0.06)


def test_spherical_points():
    X, _ = sl.random_dataset(3, 5000, distribution="spherical")
    assert_close(np.linalg.norm(X, axis=1), 1, rtol=1e-6)
    assert stats.kstest(X[:, 0], "uniform", (-1, 2)).pvalue > 0.01  # Archimedes' hat-box theorem


def test_clustered_points():
    X, y = sl.random_dataset(10, 4000, distribution="clustered")
    found = KMeans(8, n_init=3, random_state=0).fit(X)
    assert_close(np.sqrt(found.inertia_ / X.size), 0.05, rtol=0.02)
    assert stats.chi2_contingency(stats.contingency.crosstab(found.labels_, y).count).pvalue > 0.01


@pytest.mark.parametrize(("n", "share", "ones"), [(100, 0.29, 29), (115, 0.5, 57), (7, 1, 7)])
def test_unequal_classes(n, share, ones):
    assert sl.random_dataset(2, n, positive_fraction=share)[1].sum() == ones


@pytest.mark.parametrize("option", [{"distribution": "normal"}, {"positive_fraction": 30}])
def test_bad_input(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        sl.random_dataset(2, 10, **option)
