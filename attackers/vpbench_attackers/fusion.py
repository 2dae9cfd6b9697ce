"""Joins the scores of several attackers."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from vpbench import Array, Fusion

RIDGE = 1e-3


class LinearFusion(Fusion):
    """A weighted sum of other attackers' scores, fitted on held-out training speakers.

    Each system and condition gets its own weights, by logistic regression.

    attackers: entries of `attackers`.
    folds: how many quarters of the training speakers are held out in turn. Each costs one more
        fit of every member.
    """

    revision = 1

    def combine(self, scores: Array, held_out: Array, is_target: Array) -> Array:
        mean, deviation = held_out.mean(axis=0), held_out.std(axis=0) + 1e-12
        weights, offset = fit_weights((held_out - mean) / deviation, is_target)
        return np.asarray((scores - mean) / deviation @ weights + offset)


def fit_weights(scores: Array, is_target: Array) -> tuple[Array, float]:
    """The weights and offset of a logistic regression in which both kinds of trial count equally.

    No weight is negative or zero: a member that fails on the held-out speakers is all but left
    out, and the sum still has an order where every member does.
    """
    sign = np.where(is_target, 1.0, -1.0)
    share = np.where(is_target, 0.5 / is_target.sum(), 0.5 / (~is_target).sum())

    def cost(parameters: Array) -> tuple[float, Array]:
        """The penalised logistic loss, and its gradient."""
        weights, offset = parameters[:-1], parameters[-1]
        margin = sign * (scores @ weights + offset)
        slope = -sign * share * expit(-margin)
        value = share @ np.logaddexp(0, -margin) + RIDGE * weights @ weights
        return float(value), np.append(slope @ scores + 2 * RIDGE * weights, slope.sum())

    count = scores.shape[1]
    bounds = [(1e-6, None)] * count + [(None, None)]
    found = minimize(cost, np.ones(count + 1), jac=True, method="L-BFGS-B", bounds=bounds).x
    return found[:-1], float(found[-1])
