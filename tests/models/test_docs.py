import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
from scipy import sparse

from omopfeat.study.learners import SETTINGS
from omopfeat.study.training import Training
from tests.models.simulated import run, simulate, with_columns

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


def test_the_training_example_is_valid_and_every_model_is_described():
    training = Training(**tomllib.loads(example("models.md", "toml"))["training"])
    assert training.variants_in("all") == ("plain",)
    page = (DOCS / "models.md").read_text()
    assert [name for name in SETTINGS if f"`{name}`" not in page] == []


def test_the_comparisons_example_runs():
    training = tomllib.loads(example("comparisons.md", "toml"))["training"]
    matrix, outcome, _ = simulate(200, 8)
    matrix = with_columns(
        matrix, domain=["drug", "condition"] * 4, kind=["concept", "icd_chapter"] * 4
    )
    variants = run(matrix, outcome, **training).models["variant"].unique().tolist()
    assert variants[:4] == ["drugs", "drugs+best", "drugs+best+pca95", "chapters"]


def test_the_model_file_example_runs(tmp_path, monkeypatch):
    released = Path(__file__).parent / "released" / "v1-lasso-smote.omopfeat"
    shutil.copy(released, tmp_path / "model.omopfeat")
    monkeypatch.chdir(tmp_path)
    names = {"X": sparse.csr_matrix(5 * np.eye(3, 8))}
    exec(example("model-file.md", "python"), names)
    assert names["flagged"].tolist() == [True, True, False]
