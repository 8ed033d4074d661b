-- Rows lie in no order of person or date.
CREATE OR REPLACE TABLE cdm.condition_occurrence AS
FROM cdm.condition_occurrence ORDER BY hash(rowid);
CREATE OR REPLACE TABLE cdm.drug_exposure AS FROM cdm.drug_exposure ORDER BY hash(rowid);
CREATE OR REPLACE TABLE cdm.procedure_occurrence AS
FROM cdm.procedure_occurrence ORDER BY hash(rowid);
CREATE OR REPLACE TABLE cdm.observation AS FROM cdm.observation ORDER BY hash(rowid);
CREATE OR REPLACE TABLE cdm.measurement AS FROM cdm.measurement ORDER BY hash(rowid);
CREATE OR REPLACE TABLE cdm.visit_occurrence AS
FROM cdm.visit_occurrence ORDER BY hash(rowid);
CREATE OR REPLACE TABLE cdm.observation_period AS
FROM cdm.observation_period ORDER BY hash(rowid);
CREATE OR REPLACE TABLE cdm.person AS FROM cdm.person ORDER BY hash(rowid);
CREATE OR REPLACE TABLE cdm.cohort AS FROM cdm.cohort ORDER BY hash(rowid);
