"""What every kind of model provides to the pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from sklearn.model_selection import ParameterGrid

from omopfeat.evaluation.splits import Floats
from omopfeat.models.inputs import Inputs
from omopfeat.models.sample import Fit, Sample
from omopfeat.study.learners import SETTINGS
from omopfeat.study.training import Training

Settings = dict[str, Any]


class Learner(ABC):
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {}  # what `tune` tries
    patience: ClassVar[int | None] = None  # candidates without gain that end the search
    inputs: ClassVar[Inputs] = Inputs()  # its columns; `Sample.columns` describes those it gets
    log_odds: ClassVar[bool] = True  # False if its scores only rank

    @abstractmethod
    def fit(self, sample: Sample, settings: Settings, seed: int) -> Fit: ...

    def candidates(self, method: str, sample: Sample, training: Training) -> list[Settings]:
        """The settings to compare on the folds. What the study sets is never varied."""
        given = training.settings.get(method, {})
        settings = SETTINGS[method].model_validate(given).model_dump()
        free = {key: tries for key, tries in self.grid.items() if key not in given}
        return [settings | point for point in ParameterGrid(free if training.tune else {})]

    def in_folds(self, settings: Settings) -> Settings:
        """The settings of the fits that give out-of-fold predictions."""
        return settings

    def require(self, training: Training) -> None:  # noqa: B027
        """Refuse at once what could not be trained here, such as a model that needs an extra."""

    def importance(self, sample: Sample, fit: Fit) -> Floats:
        """How much each column matters. Only the final fit is asked, so this may be slow."""
        return fit.importance
