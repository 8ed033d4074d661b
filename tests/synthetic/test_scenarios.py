"""The scenarios that ship have the shape that they are documented to have."""

import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve, roc_auc_score
from sklearn.model_selection import cross_val_predict
from xgboost import XGBClassifier

from omopfeat.study import Study
from omopfeat.synthetic.files import find_scenario, scenario_names
from tests.synthetic.measures import WINDOWS, counts, events, icd_query, simulate


@pytest.fixture(scope="module", params=[1, 2, 3])
def prostate(request):
    tables = simulate("prostate", seed=request.param)
    return tables, events(tables), (tables["registry"].summary_stage == "distant").to_numpy()


@pytest.mark.parametrize("name", scenario_names())
def test_each_scenario_has_a_study_of_its_registry(name):
    study = Study.from_file(find_scenario(name).with_name("study.toml"))
    assert study.cohort.table == "study.registry"


def test_prostate_has_the_papers_cohort(prostate):
    tables, _, distant = prostate
    assert len(distant) == 5861
    assert distant.sum() == pytest.approx(327, abs=3)
    assert set(tables["person"].gender_concept_id) == {8507}


@pytest.mark.parametrize(("days", "published"), [(np.inf, (0.28, 0.57)), (365, (0.44, 0.35))])
def test_the_icd_query_lands_near_the_papers_figures(prostate, days, published):
    tables, records, distant = prostate
    flagged = icd_query(tables, records, days)
    assert (distant[flagged].mean(), flagged[distant].mean()) == pytest.approx(published, abs=0.04)


def test_every_window_has_as_many_features_as_the_paper(prostate):
    for days in WINDOWS.values():
        matrix = counts(prostate[1], 5861, days)
        assert 700 <= matrix.shape[1] <= 1100
        assert 0.03 < matrix.nnz / np.prod(matrix.shape) < 0.055


def test_the_label_is_learnable_but_not_trivially(prostate):
    tables, records, distant = prostate
    model = XGBClassifier(n_estimators=40, max_depth=3, learning_rate=0.2, n_jobs=1)
    matrix = counts(records, 5861, 365)
    scores = cross_val_predict(model, matrix, distant, cv=3, method="predict_proba")[:, 1]
    assert 0.85 < roc_auc_score(distant, scores) < 0.94
    precision, recall, _ = precision_recall_curve(distant, scores)
    flagged = icd_query(tables, records, 365)
    assert precision[recall >= flagged[distant].mean()].max() > distant[flagged].mean() + 0.25


def test_prostate_holds_the_traps_of_icd_queries(prostate):
    tables, records, _ = prostate
    conditions = (
        tables["condition_occurrence"]
        .query("condition_concept_id != 0")
        .merge(tables["concept"], left_on="condition_source_concept_id", right_on="concept_id")
    )
    assert conditions.condition_source_value.equals(conditions.concept_code)
    late = conditions.condition_start_date >= "2015-10-01"
    assert set(conditions.vocabulary_id[late]) == {"ICD10CM"}
    assert set(conditions.vocabulary_id[~late]) == {"ICD9CM"}
    assert set(records.domain[records.code.str.match("C7[789]")]) == {"measurement"}
    regional = tables["registry"].query("summary_stage == 'regional'").person_id
    assert {"196.2", "196.5", "196.6", "198.82"} <= set(records.code[records.person.isin(regional)])
    names = tables["concept"].set_index("concept_id").concept_name
    unknown_site = names[records.concept[records.code == "199.1"]]
    assert set(unknown_site.str.contains("Metastatic")) == {True, False}


def test_the_warehouse_has_the_benchmarks_shape():
    records = events(simulate("warehouse", persons=2000))
    assert len(records) / 2000 == pytest.approx(255, rel=0.05)
    assert records.concept.nunique() > 5000
    assert 0.3 < records.duplicated(["person", "concept"]).mean() < 0.8
    assert 0.02 < records.duplicated(["person", "concept", "day"]).mean() < 0.3
