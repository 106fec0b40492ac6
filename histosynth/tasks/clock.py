"""One step clock. This is the only module that touches Lightning's private counters.

Under manual optimisation Lightning counts each optimiser's steps. Here a step is one batch, and since data order,
noise and schedules all follow from the step, that one number is all the loop state that a checkpoint needs.
"""

from lightning.pytorch import Trainer


def tick(trainer: Trainer) -> None:
    """Count one finished step in `trainer.global_step`."""
    steps = trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress
    steps.increment_ready()
    steps.increment_completed()


def set_clock(trainer: Trainer, step: int) -> None:
    """Make the trainer continue after `step` finished steps."""
    loop = trainer.fit_loop.epoch_loop
    steps, batches = loop.manual_optimization.optim_step_progress.total, loop.batch_progress.total
    steps.ready = steps.completed = step
    batches.ready = batches.started = batches.processed = batches.completed = step  # type: ignore[attr-defined]
    loop._batches_that_stepped = step


def drop_signal_broadcast(trainer: Trainer) -> None:
    """Stop Lightning from waiting for the GPU in every step to share a SIGTERM flag that we share on the CPU."""
    trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]
