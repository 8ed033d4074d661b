"""The settings of the temporal CNN: the [training.settings.cnn] table."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from omopfeat.study.section import AtLeastOne, Section, Switch

MAX_FILTERS, MAX_HIDDEN = 64, 4096

# The paper names its optimiser, batch size, epochs and scaling, and leaves the rest to Keras.
PAPER = {
    "optimiser": "adadelta",
    "penalty": 0.0,
    "epochs": 2,
    "early_stopping": False,
    "scaling": "cell",
    "damping": 0.0,
    "start": "random",
}


class CNNSettings(Section):
    preset: Literal["default", "paper"] = "default"
    """"paper" changes the defaults to those of the paper."""
    filters: Annotated[int, Field(strict=True, ge=1, le=MAX_FILTERS)] = 4
    """Filters for each group of codes."""
    hidden: Annotated[int, Field(strict=True, ge=1, le=MAX_HIDDEN)] = 400
    """Units of the dense layer."""
    dropout: Annotated[float, Field(strict=True, ge=0, lt=1)] = 0.1
    """The share of units dropped in training."""
    optimiser: Literal["adam", "adadelta"] = "adam"
    """How the weights are updated."""
    learning_rate: Annotated[float, Field(strict=True, gt=0, le=10)] | None = None
    """By default, 0.001 for Adam and 1 for Adadelta."""
    penalty: Annotated[float, Field(strict=True, ge=0, le=100)] = 0.6
    """A group lasso on each pool's dense weights, divided by the square root of the rows."""
    batch_size: AtLeastOne = 32
    """Rows in one update."""
    epochs: AtLeastOne = 40
    """The most passes over the rows."""
    early_stopping: Switch = True
    """Keep the epoch with the least log-loss on the held-out rows."""
    holdout: Annotated[float, Field(strict=True, ge=0, le=0.5)] = 0.15
    """The share of training people held out for early stopping and importance."""
    scaling: Literal["code", "cell"] = "code"
    """Divide by the code's geometric mean total, or by its largest value in that week."""
    damping: Annotated[float, Field(strict=True, ge=0, le=1)] = 0.75
    """Divide a person's cells of a code by their total to this power."""
    start: Literal["smooth", "random"] = "smooth"
    """Filters start as bumps spread over the window, or at random."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where to train."""

    @model_validator(mode="before")
    @classmethod
    def _apply_the_preset(cls, given: Any) -> Any:
        is_paper = isinstance(given, dict) and given.get("preset") == "paper"
        return PAPER | given if is_paper else given
