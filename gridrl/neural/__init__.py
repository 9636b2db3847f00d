"""Q-learning with a small network on CartPole, as a baseline for the tables. Needs the `torch` extra."""

from gridrl.errors import UnavailableError

try:
    import torch  # noqa: F401
except ImportError as error:
    raise UnavailableError(
        f'the neural baseline needs PyTorch ({error}); in gridrl\'s folder, run pip install ".[torch]"'
    ) from error

from gridrl.neural.learning import NeuralResult, train
from gridrl.neural.network import QNetwork

__all__ = ["NeuralResult", "QNetwork", "train"]
