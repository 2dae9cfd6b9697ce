"""The error that stops a ruined training."""


class TrainingError(RuntimeError):
    """A training that diverged or collapsed.

    A ruined attacker guesses, and that would pass for privacy. So the fit fails instead.
    """
