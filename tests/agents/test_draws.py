import numpy as np
import pytest
from scipy import stats

from gridrl.compile import rng
from gridrl.compile.draws import halves, random_at

pytestmark = pytest.mark.filterwarnings("ignore:overflow")
ALPHA, DRAWS = 1e-6, 3000


@pytest.fixture
def random():
    return random_at(halves(rng.stream_keys(0, 1)[0]), rng.RULE)


@pytest.mark.parametrize("shape", [0.05, 0.9, 1, 3.5, 1e7])
def test_gamma(random, shape):
    assert stats.kstest([random.gamma(shape, 2) for _ in range(DRAWS)], stats.gamma(shape, scale=2).cdf).pvalue > ALPHA


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.3, 0.5), (40, 2)])
def test_beta(random, a, b):
    assert stats.kstest([random.beta(a, b) for _ in range(DRAWS)], stats.beta(a, b).cdf).pvalue > ALPHA


def test_beta_of_shapes_whose_gamma_numbers_underflow(random):
    drawn = np.array([random.beta(1e-6, 3e-6) for _ in range(1000)])
    assert ((drawn >= 0) & (drawn <= 1)).all()
    assert stats.binomtest(int((drawn > 0.5).sum()), len(drawn), 0.25).pvalue > ALPHA


def test_choice_never_takes_what_has_no_chance(random):
    counts = np.bincount([random.choice(np.array([0, 1, 0, 3, 0])) for _ in range(DRAWS)], minlength=5)
    assert counts[1] + counts[3] == DRAWS
    assert stats.binomtest(counts[1], DRAWS, 0.25).pvalue > ALPHA
