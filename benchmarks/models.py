"""Time LASSO, forest and boosting against R's glmnet, ranger and gbm, on the prostate scenario.

    python -m benchmarks.models  # needs r-cran-glmnet, r-cran-ranger and r-cran-gbm

Both sides get the same 4,688 training rows of the 12-month window and the same cores, for a 5-fold
LASSO, 500 trees and 100 boosted trees. Only fitting is timed. The AUROC is measured on many more
people than the paper held out, so that chance does not decide it. The data is synthetic: these
figures compare software, and say nothing about a real phenotype.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import duckdb
import numpy as np
from joblib import cpu_count
from scipy.io import mmwrite
from sklearn.metrics import roc_auc_score

import omopfeat
from benchmarks.measure import timed
from omopfeat.evaluation.splits import Outcome, split
from omopfeat.models.learners import learner_of
from omopfeat.models.preparation import prepare
from omopfeat.models.steps import apply
from omopfeat.models.training import train
from omopfeat.study.training import Training

HERE = Path(__file__).parent
STUDY = HERE.parent / "synthetic_data" / "prostate" / "study.toml"
TRAINING_ROWS = 4688
METHODS = ("lasso", "rf", "gbm")
UNSAMPLED = {"rf": {"class_ratio": 1e6}, "gbm": {"max_features": 1.0}}


def prostate(folder, persons, seed):
    study, path = omopfeat.Study.from_file(STUDY), folder / "cdm.duckdb"
    with omopfeat.connect(path) as warehouse:
        omopfeat.synth("prostate", warehouse, persons=persons, seed=seed)
        matrices = omopfeat.build_features(study, warehouse)
    with duckdb.connect(path, read_only=True) as database:
        registry = database.sql("SELECT * FROM study.registry").df().set_index("person_id")
    people = matrices["12m"].rows["person_id"].to_numpy()
    y = (registry.loc[people, "summary_stage"] == "distant").to_numpy()
    return study, matrices, Outcome(y, people)


def in_r(folder, X, y, X_test):
    mmwrite(folder / "train.mtx", X)
    mmwrite(folder / "test.mtx", X_test)
    np.savetxt(folder / "y.txt", y, fmt="%d")
    subprocess.run(["Rscript", HERE / "models.R", folder, str(cpu_count())], check=True)
    outputs = {name: np.loadtxt(folder / f"{name}.txt") for name in (*METHODS, "rf-capped")}
    return {name: (output[0], output[1:]) for name, output in outputs.items()}


def against_r(folder, persons, seed):
    study, matrices, outcome = prostate(folder, persons, seed)
    matrix, prevalence = matrices["12m"], study.features.min_prevalence
    defaults = Training(test_fraction=1 - TRAINING_ROWS / len(outcome.y))
    parts = split(outcome, defaults)
    sample = prepare(matrix, outcome, parts.train, "plain", defaults, prevalence)
    X_test, y_test = matrix.X[parts.test][:, sample.kept], outcome.y[parts.test]

    def with_folds(method):
        training = Training(models=[method])
        seconds, [trained] = timed(
            lambda: train(
                matrix, "12m", "plain", outcome, parts, training, prevalence, lambda: None
            )
        )
        return seconds, trained.model.predict(X_test)

    def one_fit(method, overrides):
        [settings] = learner_of(method).candidates(method, sample, Training(settings=overrides))
        seconds, fit = timed(lambda: learner_of(method).fit(sample, settings, defaults.seed))
        return seconds, apply(fit.steps, X_test)

    r = in_r(folder, sample.X, sample.y, X_test)
    full = [with_folds(method) for method in METHODS]
    rows = {
        "R": [r["lasso"], r["rf"], r["gbm"]],
        "R, forest sampled as omopfeat's": [r["lasso"], r["rf-capped"], r["gbm"]],
        "omopfeat": [full[0], one_fit("rf", {}), one_fit("gbm", {})],
        "omopfeat, sampled as R's": [full[0], one_fit("rf", UNSAMPLED), one_fit("gbm", UNSAMPLED)],
        "omopfeat, with 5 folds of each": full,
    }
    print(
        f"{sample.X.shape[0]:,} rows by {sample.X.shape[1]:,} features, "
        f"{sample.X.nnz / np.prod(sample.X.shape):.1%} non-zero; {len(y_test):,} held out; "
        f"{cpu_count()} cores. Seconds (held-out AUROC).\n"
    )
    print(
        "| | LASSO | Forest | Boosting | Total (mean AUROC) | Speed against R |\n"
        + "|---" * 6
        + "|"
    )
    for name, results in rows.items():
        cells = [(seconds, roc_auc_score(y_test, score)) for seconds, score in results]
        total, auroc = np.sum(cells, axis=0) / [1, len(cells)]
        shown = " | ".join(
            f"{seconds:.2f} ({auroc:.3f})" for seconds, auroc in [*cells, (total, auroc)]
        )
        print(f"| {name} | {shown} | {sum(r[method][0] for method in METHODS) / total:.1f}x |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--persons", type=int, default=25_000, help="trained on and held out")
    parser.add_argument("--seed", type=int, default=1, help="of the synthetic data")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        against_r(Path(scratch), options.persons, options.seed)
