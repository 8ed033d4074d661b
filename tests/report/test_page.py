"""What the report says, and the ways to get it."""

import json
import os
import shutil
from contextlib import nullcontext
from dataclasses import replace

import pytest
from sklearn.metrics import precision_score, recall_score

import omopfeat
from omopfeat.errors import InputError
from omopfeat.findings import Finding
from omopfeat.report import bands
from omopfeat.report.notebook import ShownRun
from omopfeat.report.page import view_of
from tests.cdm import event, make_study, write_tables
from tests.conftest import require
from tests.pages import blocks, cli, run_commands
from tests.report.made import (
    TRAINING,
    contest,
    make_run,
    people,
    report,
    rows_of,
    summary,
    text_of,
    without_plots,
)


@pytest.mark.parametrize(
    ("finds", "options", "headline"),
    [
        ((90, 40), {}, "The model beats the ICD query"),
        ((40, 90), {}, "The model does worse than the ICD query"),
        ((62, 60), {}, "The model is not clearly better than the ICD query"),
        ((0, 60), {}, "The model does worse than the ICD query"),
        ((90, 40), {"circular": True}, "No fair comparison: the ICD query is circular"),
        (
            (90, 40),
            {"baseline": None},
            "The model finds 90% of the cases, and 100% of those it flags are cases",
        ),
        (
            (90, 40),
            {"settings": {"training": {"bootstraps": 0}}},
            "It is not known whether the model beats the ICD query",
        ),
    ],
)
def test_the_headline_follows_the_paired_interval(finds, options, headline):
    soup = summary(make_run(contest(*finds), **options))
    assert soup.h3.text == headline
    assert "nan" not in soup.text


def test_the_first_screen_says_by_how_much():
    soup = summary(make_run(contest(90, 40)))
    gain = 2 * 90 / 190 - 2 * 40 / 140
    assert rows_of(soup, "comparison")["Model minus ICD query"] == [
        "+0.00",
        "+0.50",
        f"+{gain:.2f}",
    ]
    assert "The model finds 90% of the cases" in soup.text


def test_a_query_that_is_as_good_in_another_window_is_not_beaten():
    run = make_run(contest(90, 40), settings={"windows": {"a": [0, 1], "b": [0, 2]}})
    run.metrics.loc[run.metrics.eval("method == 'icd' and window == 'b'"), "value"] = 0.94
    run.differences.loc[run.differences["baseline_window"] == "b", "ci_low"] = -0.1
    assert summary(run).h3.text.endswith("but not in the query's best window")


def test_cautions_appear_only_where_they_apply():
    run = make_run(contest(90, 40))
    doubtful = replace(
        run,
        provenance=run.provenance | {"cdm_source": "Synthetic prostate"},
        metrics=run.metrics.assign(label_kind="noisy", in_sample=True),
    )
    for words in ("not that a phenotype is valid", "labels are noisy", "in-sample"):
        assert words in summary(doubtful).text
        assert words not in summary(run).text


def test_a_model_that_may_be_chance_is_called_so_on_the_first_screen():
    words = "not clearly better than chance"
    assert words in text_of(make_run(contest(1, 40))).select_one("#verdict").text
    assert words not in summary(make_run(contest(90, 40))).text


def test_without_a_query_a_lead_time_study_is_headed_by_its_leads():
    def led(*days):
        training = {"choose_from": ["lead_1"], "bootstraps": 0}
        settings = {"lead_times": days, "training": training}
        return make_run(contest(90, 40), baseline=None, settings=settings)

    run = led(365, 1, 30)
    run.metrics.loc[run.metrics["window"] == "lead_365", "value"] = 0.7
    expected = "The model's AUROC is 0.95 at a lead of 1 day and 0.70 at a lead of 365 days"
    assert summary(run).h3.text == expected
    single = report(led(1))
    assert single.h1.text == "The model's AUROC is 0.95 at a lead of 1 day"
    assert single.select("#effects") and not single.select("#lead")
    assert "SMOTE" not in single.text and "PCA" not in single.text


def test_the_coarse_roc_gives_the_true_area_and_dashes_its_long_segments():
    cases = [(10, {"label": True, "probability": p}) for p in (0.9, 0.8)]
    rows = people(*cases, (80, {"label": True, "probability": 0.6}), (400, {}), *TRAINING)
    ax = make_run(rows).plot("roc").axes[0]
    assert ax.get_legend().get_texts()[0].get_text() == "True AUROC 1.00"
    assert ax.lines[1].get_linestyle() == "--"
    solid = [segment[:, 1].tolist() for segment in ax.collections[0].get_segments()]
    assert solid == [[0, 0.1], [0.1, 0.2]]


def test_a_circular_query_is_marked_in_every_table_and_plot():
    soup = report(make_run(contest(90, 40), circular=True))
    places = [each.text for each in soup.select("th, svg") if "ICD query" in each.text]
    assert len(places) >= 6
    assert all("(circular)" in text for text in places)


def test_thresholds_and_calibration_carry_the_weights():
    rows = people(
        *((10 + n, {"label": True, "probability": n / 10 + 0.05}) for n in range(9)),
        *((20 - n, {"probability": n / 10 + 0.05, "weight": 3.0}) for n in range(9)),
        *TRAINING,
    )
    view, test = view_of(make_run(rows)), rows[rows["split"] == "test"]
    curve = bands.points(view, view.chosen)
    table = bands.threshold_table(curve)
    assert len(table.rows) == 8
    for row in table.rows:
        given = test["label"], test["probability"] >= float(row.name.text)
        scores = (f(*given, sample_weight=test["weight"]) for f in (precision_score, recall_score))
        assert row.cells[1:3] == [f"{score:.2f}" for score in scores]
    assert bands.calibration(curve).iloc[0].tolist() == pytest.approx([0.85, 18 / (18 + 36)])


def test_lead_times_are_plotted_for_many_methods():
    settings = {"lead_times": [365, 1, 30], "training": {"choose_from": ["all"], "bootstraps": 0}}
    run = make_run(contest(90, 40), [f"m{n}" for n in range(12)], settings=settings)
    lines = run.plot("lead_time").axes[0].lines
    assert lines[0].get_xydata().tolist() == [[1, 0.95], [30, 0.95], [365, 0.95]]
    assert len({(line.get_color(), line.get_marker()) for line in lines}) == 13
    with pytest.raises(InputError, match="nothing to draw"):
        make_run(contest(90, 40)).plot("lead_time")
    with pytest.raises(InputError, match="calibration"):
        run.plot("calibraton")


@pytest.mark.parametrize("training", [{}, {"test_folds": 3}])
def test_a_run_writes_the_report_that_the_command_draws_again(tmp_path, monkeypatch, training):
    monkeypatch.chdir(tmp_path)
    cohort = [{"person_id": n, "label": n % 3 == 0} for n in range(1, 181)]
    events = [event("condition", n, 11) for n in range(1, 181) if n % 3 == 0 or n % 2 == 0]
    training = {"models": ["lasso"], "bootstraps": 20, "folds": 2} | training
    study = make_study(label={"column": "label"}, training=training)
    with without_plots() if "test_folds" in training else nullcontext():
        with write_tables(tmp_path / "site.duckdb", events, cohort) as warehouse:
            omopfeat.run(study, warehouse, "first")
        run_commands("report.md")
    first = (tmp_path / "first" / "report.html").read_text("utf-8")
    assert (tmp_path / "report.html").read_text("utf-8") == first
    assert "Counts from 1 to 4 " in first
    assert "Counts from 1 to 10 " in (tmp_path / "for-sharing.html").read_text("utf-8")
    refused = cli("report", 1, "--db", "site.duckdb", "--min-cell-count", 0, "--json", exit_code=2)
    assert "Use 1" in json.loads(refused.stdout)["error"]
    if "test_folds" in training:
        assert "180 cross-validated people, 60 of them cases" in first
    else:
        exec(blocks("report.md", "python")[0], {})
        assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")


def test_a_notebook_gets_tables_and_an_image():
    run = ShownRun.of(make_run(contest(90, 40)))
    assert "<table" in run._repr_html_()
    assert run.plot("calibration")._repr_png_().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error::UserWarning")
def test_in_a_browser_names_stay_text_and_the_page_fits(tmp_path):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    require(chromium and driver, "Chromium and chromedriver")
    from selenium import webdriver

    name = "<img src=x>$\\bad$ 前立腺"
    run = make_run(
        contest(90, 40),
        baseline=name,
        settings={"name": f"</title>{name}", "windows": {name: [0, 1], "b": [0, 2]}},
        findings=[Finding("note", "data", name + "x" * 200)],
        predictors=[(name, "drug", "1", 50, 50)],
    )
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync" + " no-sandbox" * (os.geteuid() == 0)
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.get(omopfeat.write_report(run, tmp_path).as_uri())

        def value(script):
            return browser.execute_script(f"const $ = s => document.querySelector(s); {script}")

        assert value("return $('img, script, link, image, [src]')") is None
        assert name in value("return $('#predictors').textContent")
        assert f"Window {name}" in value("return $('#models svg').textContent")
        for width, media in [(1280, "screen"), (600, "screen"), (360, "screen"), (690, "print")]:
            size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
            browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
            assert value("return $('html').scrollWidth") <= width
            clipped = "t => t.scrollWidth > t.clientWidth"
            assert not value(f"return [...document.querySelectorAll('.table')].some({clipped})")
            assert value("return $('#models svg').getBoundingClientRect().width") > 200
            assert value("return $('.answer').getBoundingClientRect().bottom") < 800
