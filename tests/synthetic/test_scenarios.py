"""The scenarios that ship have the shape that they are documented to have."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import precision_recall_curve, roc_auc_score
from sklearn.model_selection import cross_val_predict
from xgboost import XGBClassifier

from omopfeat.study import Study
from omopfeat.synthetic.files import find_scenario, scenario_names
from tests.synthetic.measures import WINDOWS, counts, events, icd_query, simulate


@pytest.fixture(scope="module")
def sites():
    """The tables, events and labels of the prostate scenario under three seeds."""
    drawn = [simulate("prostate", seed=seed) for seed in (1, 2, 3)]
    return [(t, events(t), (t["registry"].summary_stage == "distant").to_numpy()) for t in drawn]


@pytest.fixture(params=range(3))
def prostate(request, sites):
    return sites[request.param]


@pytest.mark.parametrize("name", scenario_names())
def test_each_scenario_has_valid_studies_with_names_of_their_own(name):
    scenario = find_scenario(name)
    paths = set(scenario.parent.glob("*.toml")) - {scenario}
    assert scenario.with_name("study.toml") in paths
    assert len({Study.from_file(path).name for path in paths}) == len(paths)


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


def test_the_label_is_learnable_but_not_trivially(sites):
    tables, records, distant = sites[0]
    model = XGBClassifier(n_estimators=40, max_depth=3, learning_rate=0.2, n_jobs=1)
    matrix = counts(records, 5861, 365)
    scores = cross_val_predict(model, matrix, distant, cv=3, method="predict_proba")[:, 1]
    assert 0.85 < roc_auc_score(distant, scores) < 0.94
    precision, recall, _ = precision_recall_curve(distant, scores)
    flagged = icd_query(tables, records, 365)
    assert precision[recall >= flagged[distant].mean()].max() > distant[flagged].mean() + 0.25


def test_prostate_holds_the_traps_of_icd_queries(sites):
    tables, records, _ = sites[0]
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


def notes_with_labels(tables):
    notes = tables["note"].merge(tables["registry"], on="person_id")
    return notes.assign(day=(notes.note_date - notes.index_date).dt.days)


@pytest.fixture(scope="module")
def hpv():
    """Each person's label, and all their notes as one text."""
    notes = notes_with_labels(simulate("hpv"))
    people = notes.groupby("person_id").agg({"hpv_status": "first", "note_text": "\n".join})
    return people.hpv_status == "positive", people.note_text


@pytest.mark.parametrize(
    ("pattern", "for_hpv"),
    [
        ("SCC of the (?:right |left )?base of tongue", True),
        ("(?:T1 N2a|T1 N2b|T2 N2c) M0", True),
        ("non-keratinising", True),
        ("for decalcification", False),
        ("SCC of the (?:supraglottic larynx|larynx|lower lip)", False),
    ],
)
def test_hpv_has_its_planted_phrases(hpv, pattern, for_hpv):
    positive, texts = hpv
    found = texts.str.contains(pattern)
    table = stats.contingency.crosstab(found, positive).count
    assert stats.fisher_exact(table, "greater" if for_hpv else "less").pvalue < 1e-6


def test_hpv_gives_pack_years_once_a_person_and_fewer_with_hpv(hpv):
    positive, texts = hpv
    years = texts.str.extractall(r"smoking history of (\d+) pack years")[0].astype(int)
    years = years.droplevel("match")
    assert years.index.is_unique
    assert roc_auc_score(positive[years.index], years) < 0.25


def test_coronary_notes_name_the_disease_from_its_first_code_on():
    tables = simulate("coronary", persons=300)
    notes = notes_with_labels(tables)
    named = notes.note_text.str.contains(r"CAD|[Cc]oronary (?:artery )?disease")
    diagnosed = (notes.cad == "prevalent") | ((notes.cad == "develops") & (notes.day >= 0))
    assert not named[~diagnosed].any()
    assert named[diagnosed].mean() > 0.95  # the others misspell it
    coded = events(tables).query("code in ['414.01', 'I25.10']").groupby("person").day.min()
    label = tables["registry"].set_index("person_id").cad
    assert set(coded[label[label == "develops"].index]) == {0}
    assert "never" not in set(label[coded.index])


def test_the_cervical_signal_is_in_a_section_and_not_in_any_of_its_codes():
    tables = simulate("cervical", persons=3000)
    case = tables["registry"].set_index("person_id").outcome == "case"
    records = events(tables).query("'N80' <= code < 'N99' and -1000 <= day <= -90")

    def auroc(rows):
        return roc_auc_score(case, rows.person.value_counts().reindex(case.index, fill_value=0))

    commonest = records.code.value_counts().index[:20]
    assert auroc(records) > auroc(records.query("day <= -365")) + 0.05 > 0.65
    assert max(auroc(records[records.code == code]) for code in commonest) < 0.53
