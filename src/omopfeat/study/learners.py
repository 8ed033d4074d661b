"""The settings of each model, with their defaults: the [training.settings.NAME] tables."""

from typing import Annotated, Literal

from pydantic import Field

from omopfeat.study.cnn import CNNSettings
from omopfeat.study.section import Section

Count = Annotated[int, Field(strict=True, ge=1, le=100_000)]
Share = Annotated[float, Field(strict=True, gt=0, le=1)]
Amount = Annotated[float, Field(strict=True, ge=0, le=1e6)]
Positive = Annotated[float, Field(strict=True, ge=1e-9, le=1e6)]
Features = Literal["sqrt", "log2"] | Count | Share


class LassoSettings(Section):
    penalty: Positive | None = None


class ForestSettings(Section):
    n_estimators: Count = 500
    max_features: Features = "sqrt"
    min_samples_leaf: Count = 3
    max_depth: Count | None = None
    class_ratio: Annotated[float, Field(strict=True, ge=1, le=1e6)] = 3.0
    max_draws: Annotated[int, Field(strict=True, ge=1)] = 3000


class BoostingSettings(Section):
    n_estimators: Count = 100
    learning_rate: Share = 0.06
    max_depth: Count = 3
    min_samples_leaf: Count = 10
    subsample: Share = 0.5
    max_features: Features = 0.3


class XGBoostSettings(Section):
    n_estimators: Count = 150
    learning_rate: Share = 0.05
    max_depth: Count = 4
    min_child_weight: Amount = 1.0
    subsample: Share = 0.8
    colsample_bytree: Share = 0.5
    max_bin: Annotated[int, Field(strict=True, ge=2, le=65_536)] = 64
    gamma: Amount = 0.0
    reg_alpha: Amount = 0.0
    reg_lambda: Amount = 1.0


class LinearSettings(Section):
    cost: Positive | None = None


class KernelSettings(Section):
    cost: Positive = 1.0
    gamma: Positive = 1.0
    max_rows: Annotated[int, Field(strict=True, ge=2, le=100_000)] = 4000
    share_patient_rows: Annotated[bool, Field(strict=True)] = False


class CountBayesSettings(Section):
    alpha: Positive = 1.0


class GaussianBayesSettings(Section):
    var_smoothing: Positive = 0.01


class ADTreeSettings(Section):
    rounds: Annotated[int, Field(strict=True, ge=1, le=100)] = 10


class VoteSettings(Section):
    voting: Literal["hard", "soft"] = "hard"


SETTINGS: dict[str, type[Section]] = {
    "lasso": LassoSettings,
    "rf": ForestSettings,
    "gbm": BoostingSettings,
    "xgb": XGBoostSettings,
    "logistic": LinearSettings,
    "linear_svm": LinearSettings,
    "rbf_svm": KernelSettings,
    "complement_nb": CountBayesSettings,
    "bernoulli_nb": CountBayesSettings,
    "gaussian_nb": GaussianBayesSettings,
    "adtree": ADTreeSettings,
    "cnn": CNNSettings,
    "vote": VoteSettings,
}
