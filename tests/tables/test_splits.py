import numpy as np
import pandas as pd
import pytest

from gametools.base.errors import InputError
from tests.tables.samples import deal, pooled, population

SPLITS = ["iid", "label-skew", "dirichlet"]


def table(class_sizes):
    """Feature x identifies the row."""
    target = np.repeat(np.arange(len(class_sizes)), class_sizes)
    return pd.DataFrame({"x": np.arange(len(target)) + 0.5, "target": target})


def split(class_sizes, **options):
    return deal(table(class_sizes), target_kind="classes", standardize=False, **options)


def identities(clients):
    return [own.features[:, 0].tolist() for own in clients]


def class_counts(rows):
    return np.array([np.bincount(own.target.astype(int), minlength=len(rows.class_names)) for own in rows.training])


@pytest.mark.parametrize("name", SPLITS)
@pytest.mark.parametrize("count", [2, 3, 7])
def test_every_row_is_used_once_with_its_own_target(name, count):
    rows = split([50, 70, 31], split=name, count=count, holdout=0.2)
    features, target = pooled(rows.training + rows.held_out)
    order = features[:, 0].argsort()
    np.testing.assert_array_equal(np.column_stack([features[order, 0], target[order]]), table([50, 70, 31]))
    for training, held in zip(rows.training, rows.held_out, strict=True):
        assert abs(len(held.target) - 0.2 * (len(held.target) + len(training.target))) < 1


@pytest.mark.parametrize("name", SPLITS)
def test_the_seed_alone_decides_whose_rows_they_are(name):
    first, again, other = (split([40, 40], split=name, split_seed=seed) for seed in (1, 1, 2))
    assert first.held_out is None
    assert identities(first.training) == identities(again.training) != identities(other.training)
    held = split([40, 40], split=name, split_seed=1, holdout=0.3)
    parts = zip(identities(held.training), identities(held.held_out), strict=True)
    assert [sorted(training + kept) for training, kept in parts] == identities(first.training)


def test_iid_shuffles_a_sorted_table_into_equal_parts():
    counts = class_counts(split([1500, 1501], count=3))
    assert counts.sum(axis=1).tolist() == [1001, 1000, 1000]
    assert np.abs(counts - 500).max() < 4 * 13  # the hypergeometric standard deviation is 12.9


@pytest.mark.parametrize("skew", [0.7, 0.8, 1.0])
@pytest.mark.parametrize(
    ("sizes", "own_classes"),
    [
        ([100] * 10, [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]),
        ([200, 300, 250], [[0], [1], [2]]),
        ([300, 300], [[0], [0], [1], [1]]),
        ([620, 380], [[0], [1]]),
        ([150, 600, 250], [[0], [1], [2]]),
    ],
)
def test_label_skew_is_each_clients_share_of_its_own_classes(sizes, own_classes, skew):
    counts = class_counts(split(sizes, split="label-skew", count=len(own_classes), skew=skew))
    for held, own in zip(counts, own_classes, strict=True):
        assert abs(held[own].sum() - skew * held.sum()) <= 1.5


def test_a_skew_that_the_classes_cannot_supply_is_refused():
    with pytest.raises(InputError, match=r"clients\.skew = 0\.8 cannot be met.*90\.0%"):
        split([900, 100], split="label-skew")


def test_a_numeric_target_is_skewed_by_quantile():
    frame = pd.DataFrame({"target": np.random.default_rng(0).lognormal(size=400)})
    edges = np.quantile(frame["target"], [0.25, 0.5, 0.75])
    for client, own in enumerate(deal(frame, split="label-skew", count=4).training):
        assert np.mean(np.digitize(own.target, edges) == client) == 0.8


@pytest.mark.parametrize("name", SPLITS)
def test_an_own_model_gets_the_same_split_of_whole_number_labels(name):
    own = deal(table([30, 50, 40]), target_kind="any", standardize=False, split=name)
    assert identities(own.training) == identities(split([30, 50, 40], split=name).training)


@pytest.mark.parametrize("concentration", [0.2, 5.0])
def test_dirichlet_shares_have_the_distributions_variance(concentration):
    shares = class_counts(split([200] * 500, split="dirichlet", count=4, concentration=concentration)) / 200
    assert shares.var() == pytest.approx(0.25 * 0.75 / (4 * concentration + 1), rel=0.15)


@pytest.mark.parametrize("seed", [0, 2])
@pytest.mark.parametrize(("count", "concentration", "holdout"), [(100, 0.1, 0.2), (50, 0.05, 0)])
def test_a_sparse_dirichlet_split_serves_every_client_and_stays_skewed(count, concentration, holdout, seed):
    options = {"count": count, "concentration": concentration, "holdout": holdout, "split_seed": seed}
    rows = split([180] * 10, split="dirichlet", **options)
    assert all(len(own.target) for own in rows.training + (rows.held_out or ()))
    assert sorted(pooled(rows.training + (rows.held_out or ()))[0][:, 0]) == list(np.arange(1800) + 0.5)
    counts = class_counts(rows)
    assert counts.max(axis=1).sum() > 0.5 * counts.sum()  # an even split gives about 0.2


def test_a_dirichlet_split_with_no_row_to_spare():
    rows = split([4, 4], split="dirichlet", count=8, concentration=1e-6)
    assert sorted(identities(rows.training)) == [[row + 0.5] for row in range(8)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": None}, "clients.client_column.*clients.count"),
        ({"count": 1}, "clients.count should be"),
        ({"count": 2.5}, "clients.count should be"),
        ({"count": 10**12}, "clients.count should be"),
        ({"count": 9}, "clients.count is 9, but the table has 8 rows"),
        ({"count": 5, "holdout": 0.1}, "one for clients.holdout"),
        ({"split": "label_skew"}, "'label-skew'"),
        ({"split_seed": -1}, "clients.split_seed should be"),
        ({"skew": 80}, "clients.skew should be"),
        ({"concentration": 1e-7}, "clients.concentration should be"),
        ({"holdout": 1}, "clients.holdout should be"),
        ({"holdout": np.nan}, "clients.holdout should be"),
        ({"client_column": "x", "count": None, "split": "dirichlet"}, "exclude each other"),
        ({"client_column": "x"}, "exclude each other"),
        ({"client_column": "x", "count": None, "holdout": 0.5}, "row 0.*a client with one row"),
        ({"client_column": "one", "count": None}, "a game needs two"),
        ({"client_column": "target", "count": None}, "both name 'target'"),
        ({"ignore": ["z"]}, "clients.ignore: the table has no column 'z'"),
        ({"ignore": ["x", "one"], "intercept": False}, "no feature"),
    ],
)
def test_bad_settings_name_their_key(options, message):
    with pytest.raises(InputError, match=message):
        population(table([4, 4]).assign(one=1), **{"count": 2, **options})


def test_without_a_target_column_the_key_is_asked_for():
    with pytest.raises(InputError, match=r"Set clients\.target.*x, y"):
        deal(pd.DataFrame({"x": [1, 2], "y": [3, 4]}))
