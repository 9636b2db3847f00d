import numpy as np
import pytest
from scipy import stats

from gridrl.compile import rng
from gridrl.compile.draws import Random, halves, next_step, random_at

ALPHA = 1e-6
pytestmark = pytest.mark.filterwarnings("ignore:overflow")  # streams wrap around on purpose


def words(streams, steps, purpose=rng.ACTING, draw=0):
    """`(streams, steps)`. Outside a kernel, a position's halves may be arrays."""
    low, high = halves(rng.skip(rng.stream_keys(0, rng.TRAINING, np.arange(streams), 0)[:, None], np.arange(steps)))
    random = Random(low, high, np.full(1, purpose, np.uint32))
    return [random.word() for _ in range(draw + 1)][-1]


def assert_independent_and_uniform(left, right):
    counts = np.bincount((left.astype(int) * 64 + right).ravel(), minlength=64 * 64)
    assert ALPHA < stats.chisquare(counts).pvalue < 1 - ALPHA


def test_splitmix64_gives_its_published_first_output():
    assert rng.split_mix(1234567) == rng.split_mix(np.full(1, 1234567, np.uint64))[0] == 6457827717110365317


def test_a_step_in_halves_is_a_step_of_the_whole():
    streams = rng.stream_keys(0, np.arange(100))
    np.testing.assert_array_equal(next_step(halves(streams)), halves(rng.skip(streams, 1)))


@pytest.mark.parametrize("shift", [0, 10, 26])
@pytest.mark.parametrize("lag", [1, 2, 7])
def test_words_are_independent_along_a_stream(shift, lag):
    digits = words(1, 1_000_000)[0] >> shift & 63
    assert_independent_and_uniform(digits[: -2 * lag : 2 * lag], digits[lag : -lag : 2 * lag])


def test_words_are_independent_across_streams_purposes_draws_and_halves():
    first = words(1000, 1000)
    assert_independent_and_uniform(first[::2] >> 26, first[1::2] >> 26)
    assert_independent_and_uniform(first >> 26, words(1000, 1000, rng.OUTCOME) >> 26)
    assert_independent_and_uniform(first >> 26, words(1000, 1000, draw=1) >> 26)
    assert_independent_and_uniform(first >> 26, first >> 10 & 63)


def test_the_distributions_that_users_draw_from():
    random = random_at(halves(rng.stream_keys(0, 1)[0]), rng.RULE)
    assert stats.kstest([random.normal(3, 2) for _ in range(5000)], stats.norm(3, 2).cdf).pvalue > ALPHA
    assert stats.kstest([random.uniform(-1, 4) for _ in range(5000)], stats.uniform(-1, 5).cdf).pvalue > ALPHA
    counts = np.bincount([random.integers(7) for _ in range(5000)])
    assert len(counts) == 7
    assert stats.chisquare(counts).pvalue > ALPHA
