"""The settings of the temporal CNN: the [training.settings.cnn] table."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from omopfeat.study.section import AtLeastOne, Section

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
    filters: Annotated[int, Field(strict=True, ge=1, le=MAX_FILTERS)] = 4
    hidden: Annotated[int, Field(strict=True, ge=1, le=MAX_HIDDEN)] = 400
    dropout: Annotated[float, Field(strict=True, ge=0, lt=1)] = 0.1
    optimiser: Literal["adam", "adadelta"] = "adam"
    learning_rate: Annotated[float, Field(strict=True, gt=0, le=10)] | None = None
    penalty: Annotated[float, Field(strict=True, ge=0, le=100)] = 0.6
    batch_size: AtLeastOne = 32
    epochs: AtLeastOne = 40
    early_stopping: Annotated[bool, Field(strict=True)] = True
    holdout: Annotated[float, Field(strict=True, ge=0, le=0.5)] = 0.15
    scaling: Literal["code", "cell"] = "code"
    damping: Annotated[float, Field(strict=True, ge=0, le=1)] = 0.75
    start: Literal["smooth", "random"] = "smooth"
    device: Literal["cpu", "cuda"] = "cpu"

    @model_validator(mode="before")
    @classmethod
    def _apply_the_preset(cls, given: Any) -> Any:
        is_paper = isinstance(given, dict) and given.get("preset") == "paper"
        return PAPER | given if is_paper else given
