"""The cases' study files. `$cdm` stands for the CDM's schema."""

from omopfeat.resources import folder

COHORT = 'cohort = { table = "$cdm.cohort" }\n'
SAMPLE = 'cohort = { sql = "SELECT * FROM $cdm.cohort ORDER BY subject_id LIMIT 3000" }\n'
CODES = """
codes.spread = { icd9 = ["198"], icd10 = ["C79"] }
baselines.icd = { codes = "spread" }
"""
LABEL = (
    'label = { column = "label", positive = ["distant"], negative = ["localized", "regional"] }\n'
)
YEAR = "windows.12m = [-365, 365]\n"
FIVE_WINDOWS = """
[windows]
all = [-inf, inf]
36m = [-1095, 1095]
24m = [-730, 730]
12m = [-365, 365]
6m = [-183, 183]
"""
TRAINING = 'training = { models = ["lasso"], folds = 3, bootstraps = 100 }\n'
PROSTATE = (
    (folder("synthetic_data") / "prostate" / "study.toml")
    .read_text()
    .replace("study.registry", "$cdm.cohort")
    .replace('"summary_stage"', '"label"')
)

STUDIES = {
    "plain": COHORT + LABEL + CODES + FIVE_WINDOWS,
    "model": COHORT + LABEL + CODES + YEAR + TRAINING,
    "sample": SAMPLE + LABEL + YEAR + 'training = { models = ["xgb"], bootstraps = 10 }',
    "roll-ups": COHORT + YEAR + 'features.rollups = ["icd_chapter", "icd_category", "ancestor"]',
    "grid": f"""{COHORT}
        windows.3y = [-1099, -1]
        features = {{ domains = ["condition", "drug"], grid = true }}""",
    "case-control": f"""{CODES}
        cohort = {{ cases = "spread", observed_before = 365, controls.match = ["age", "sex"] }}
        windows.before = [-365, -1]""",
    # A root of the vocabulary in shapes/athena.sql, with a twelfth of its standard concepts below.
    "wide code set": f"""{COHORT}{YEAR}
        codes.wide.concepts = [100000000]
        baselines.wide.codes = 'wide'""",
    "notes": COHORT + YEAR + 'features.domains = ["note"]',
    "discovery": f"""{COHORT}
        label = {{ column = "label", positive = ["positive"], negative = ["negative"] }}
        windows.around = [-30, 120]
        discovery = {{ permutations = 99, prediction.bootstraps = 2 }}""",
    "prostate": PROSTATE,
    # Features and baselines in all five windows, and the four models in the paper's main one.
    "prostate, 12m": PROSTATE.partition("[training]")[0]
    + '[training]\nfolds = 3\nbootstraps = 200\nfeature_sets.all.windows = ["12m"]',
}
