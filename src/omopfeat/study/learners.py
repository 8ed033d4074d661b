"""The models that a study can name, and their settings: the [training.settings.NAME] tables."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from omopfeat.study.cnn import CNNSettings
from omopfeat.study.section import AtLeastOne, Many, Section, Share, Switch

Amount = Annotated[float, Field(strict=True, ge=0, le=1e6)]
Positive = Annotated[float, Field(strict=True, ge=1e-9, le=1e6)]
Features = Literal["sqrt", "log2"] | AtLeastOne | Share


class LassoSettings(Section):
    penalty: Positive | None = None
    """glmnet's lambda. By default, it is chosen on the folds."""


class ForestSettings(Section):
    n_estimators: AtLeastOne = 500
    """Trees."""
    max_features: Features = "sqrt"
    """Features tried at a split. A whole number is a count, and a fraction, or 1.0, a share."""
    min_samples_leaf: AtLeastOne = 3
    """The fewest rows in a leaf."""
    max_depth: AtLeastOne | None = None
    """The depth of a tree. By default, any."""
    class_ratio: Annotated[float, Field(strict=True, ge=1, le=1e6)] = 3.0
    """A tree draws of each class at most this many times the people in the smaller one."""
    max_draws: Many = 3000
    """The most people of each class that a tree draws."""


class BoostingSettings(Section):
    n_estimators: AtLeastOne = 100
    """Trees."""
    learning_rate: Share = 0.06
    """The weight of each tree."""
    max_depth: AtLeastOne = 3
    """The depth of a tree."""
    min_samples_leaf: AtLeastOne = 10
    """The fewest rows in a leaf."""
    subsample: Share = 0.5
    """The share of rows that a tree sees."""
    max_features: Features = 0.3
    """Features tried at a split. A whole number is a count, and a fraction, or 1.0, a share."""
    max_draws: Annotated[int, Field(strict=True, ge=100, le=10**9)] = 5000
    """About the most rows that a tree sees."""


class XGBoostSettings(Section):
    n_estimators: AtLeastOne = 150
    """Trees."""
    learning_rate: Share = 0.05
    """The weight of each tree."""
    max_depth: AtLeastOne = 4
    """The depth of a tree."""
    min_child_weight: Amount = 1.0
    """The least sum of Hessians in a leaf."""
    subsample: Share = 0.8
    """The share of rows that a tree sees."""
    colsample_bytree: Share = 0.5
    """The share of features that a tree sees."""
    max_bin: Annotated[int, Field(strict=True, ge=2, le=65_536)] = 64
    """The most bins of a feature."""
    gamma: Amount = 0.0
    """The least gain for which a leaf is split."""
    reg_alpha: Amount = 0.0
    """The L1 penalty on the leaves."""
    reg_lambda: Amount = 1.0
    """The L2 penalty on the leaves."""


class LinearSettings(Section):
    cost: Positive | None = None
    """scikit-learn's C. By default, it is chosen on the folds."""


class KernelSettings(Section):
    cost: Positive = 1.0
    """scikit-learn's C."""
    gamma: Positive = 1.0
    """The kernel's gamma, times the number of features."""
    max_rows: Annotated[int, Field(strict=True, ge=2, le=100_000)] = 4000
    """The most rows to train on."""
    share_patient_rows: Switch = False
    """Let it become the model file, which then holds patients' rows."""


class CountBayesSettings(Section):
    alpha: Positive = 1.0
    """Added to each count, for smoothing."""


class GaussianBayesSettings(Section):
    var_smoothing: Positive = 0.01
    """The share of the largest variance that is added to each."""


class ADTreeSettings(Section):
    rounds: Annotated[int, Field(strict=True, ge=1, le=100)] = 10
    """Rounds of boosting, each of which adds one test."""


class VoteSettings(Section):
    voting: Literal["hard", "soft"] = "hard"
    """Add up the other models' flags, or their probabilities."""


class Model(NamedTuple):
    title: str
    settings: type[Section]
    learner: str | None
    """Its class in `models/learners/`. A study is read without importing any."""


MODELS = {
    "lasso": Model("LASSO", LassoSettings, "lasso:LassoLearner"),
    "rf": Model("Random forest", ForestSettings, "forest:ForestLearner"),
    "gbm": Model("Gradient boosting", BoostingSettings, "boosting:BoostingLearner"),
    "xgb": Model("XGBoost", XGBoostSettings, "xgb:XGBoostLearner"),
    "logistic": Model("Logistic regression", LinearSettings, "linear:LogisticLearner"),
    "linear_svm": Model("Linear SVM", LinearSettings, "linear:LinearSVMLearner"),
    "rbf_svm": Model("Kernel SVM", KernelSettings, "rbf:KernelLearner"),
    "complement_nb": Model("Complement naive Bayes", CountBayesSettings, "bayes:ComplementLearner"),
    "bernoulli_nb": Model("Bernoulli naive Bayes", CountBayesSettings, "bayes:BernoulliLearner"),
    "gaussian_nb": Model("Gaussian naive Bayes", GaussianBayesSettings, "bayes:GaussianLearner"),
    "adtree": Model("ADTree", ADTreeSettings, "adtree:ADTreeLearner"),
    "cnn": Model("CNN", CNNSettings, "cnn.learner:CNNLearner"),
    "vote": Model("Vote", VoteSettings, None),
}
"""Every model, by its name in a study."""
TITLES = {name: model.title for name, model in MODELS.items()}
SETTINGS = {name: model.settings for name, model in MODELS.items()}
