"""Whether truthful training converges, without which no gain means anything."""

import warnings

import numpy as np

from gametools.base.errors import GametoolsWarning, InputError
from gametools.engines.exact.algebra import flat, trace
from gametools.engines.exact.assembly import Assembly
from gametools.engines.exact.compilation import form_of
from gametools.engines.exact.loop import Loop
from gametools.engines.exact.mechanism import Mechanism

MAX_TRUTHFUL_GROWTH = 100
_MAX_SPREAD_GROWTH = 1e6


@np.errstate(all="ignore")
def require_stable_training(mechanism: Mechanism) -> None:
    game = mechanism.game
    weights = np.ones(game.clients) if game.weights is None else game.weights
    shares = weights / weights.sum()
    slopes = mechanism.messages.mean[..., 1:] / mechanism.units[:, None, None, None, None]
    mean = np.tensordot(shares, slopes, (0, 1))
    eigenvalues = flat(np.linalg.eigvalsh(np.nan_to_num(mean))[..., None])
    # The larger root of x² − (1 + β − γλ) x + β.
    half = np.abs(1 + game.momentum - game.step_sizes[:, None] * eigenvalues) / 2
    roots = np.maximum(half + np.sqrt(np.maximum(half**2 - game.momentum, 0)), np.sqrt(game.momentum))
    digits = np.log10(roots).sum(axis=0).max()
    if digits > 1e-6:
        steepest = 2 * np.linalg.eigvalsh(np.tensordot(shares, mechanism.trained, 1)[..., 1:, 1:]).max()
        limit = f" to under {2 * (1 + game.momentum) / steepest:.4g}" if game.local_steps == 1 else ""
        factor = f"{10**digits:.3g}" if digits < 99 else f"1e{min(digits, 999):.0f}"
        cause = f"it multiplies the distance to the optimum by {factor}. Lower protocol.step_size{limit}."
        if digits > np.log10(MAX_TRUTHFUL_GROWTH):
            raise InputError(f"Truthful training diverges: {cause}")
        warnings.warn(f"Truthful training is unstable: {cause}", GametoolsWarning, stacklevel=3)
    if mechanism.messages.tensor is not None or game.participation is not None:
        form = form_of(Assembly(mechanism, game.truthful_profile()[None], np.array([[0]])))
        squares = trace(Loop.of_scalings(form, form.base).moments().second)[:, 0]
        if not squares[-1] <= _MAX_SPREAD_GROWTH * game.rounds**2 * squares[:2].max():
            raise InputError(
                "Truthful training diverges: the model's spread grows without limit, though its mean does not. "
                "Lower protocol.step_size, or raise clients.batch_size or protocol.participation."
            )
