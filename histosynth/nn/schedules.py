"""Learning-rate schedules that do not depend on a run's length, so that a run can be extended."""


def warm_then_root_decay(step: int, warmup_steps: int, decay_after: int | None) -> float:
    """A factor that rises linearly to 1, and after `decay_after` steps falls with the square root of the step."""
    decay = min(1, decay_after / (step + 1)) ** 0.5 if decay_after else 1
    return min(1, (step + 1) / max(1, warmup_steps)) * decay
