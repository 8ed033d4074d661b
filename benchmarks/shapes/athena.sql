-- $n more concepts, with made-up names. Seven in ten are standard, in twelve binary trees whose
-- roots have the ids 100000000 to 100000011. The CDM's own concepts hang from those trees. At 6
-- million there are 41 million relationships, 73 million ancestor rows and 2 million synonyms.
CREATE TEMP MACRO standard() AS $n * 7 // 10;
CREATE TEMP MACRO pick(seed, size) AS CAST(hash(seed) % size AS INT);
CREATE TEMP MACRO id_of(tree, node) AS 100000000 + (node - 1) * 12 + tree;
CREATE TEMP MACRO syllable(k) AS 'bcdfghklmnprstvz'[k % 16 + 1] || 'aeiou'[k // 16 % 5 + 1];
CREATE TEMP MACRO spelt(k) AS CASE WHEN k < 9
    THEN ['of', 'disease', 'oral', 'tablet', 'left', 'acute', 'injury', 'chronic', 'spread'][k + 1]
    ELSE syllable(k) || syllable(k // 80) || syllable(k // 6400) END;
-- Word k is about 1/k times as common as the first.
CREATE TEMP MACRO word(seed) AS spelt(CAST(floor(pow(100000, pick(seed, 1000003) / 1000003)) AS INT) - 1);
CREATE TEMP MACRO name_of(i) AS
    array_to_string(list_transform(range(3 + i % 7), lambda k: word(i * 16 + k)), ' ');

CREATE TEMP TABLE trees AS
SELECT t AS tree, ['Condition', 'Condition', 'Procedure', 'Observation', 'Measurement', 'Device',
    'Drug'][least(t, 6) + 1] AS domain_id
FROM range(12) AS r (t);

CREATE TEMP TABLE own AS
SELECT concept_id, min(tree) AS tree, 1024 + pick(concept_id, standard() // 12 - 1024) AS node
FROM cdm.concept JOIN trees USING (domain_id) WHERE standard_concept = 'S' GROUP BY concept_id;

CREATE TEMP VIEW nodes AS
SELECT 100000000 + i AS concept_id, i % 12 AS tree, i // 12 + 1 AS node
FROM range(standard()) AS t (i);

INSERT INTO cdm.concept BY NAME
SELECT concept_id, name_of(concept_id) AS concept_name, domain_id, 'S' AS standard_concept,
    if(domain_id = 'Drug', 'RxNorm', 'SNOMED') AS vocabulary_id,
    if(domain_id = 'Drug' AND node BETWEEN 1024 AND 2047, 'Ingredient', 'Other') AS concept_class_id,
    CAST(concept_id AS TEXT) AS concept_code
FROM nodes JOIN trees USING (tree) ORDER BY concept_id;

-- One source code in fifteen is an ICD code, and the others are drug codes.
INSERT INTO cdm.concept BY NAME
SELECT 100000000 + i AS concept_id, name_of(i) AS concept_name, 'Other' AS concept_class_id,
    if(i % 15 = 0, 'Condition', 'Drug') AS domain_id,
    if(i % 15 = 0, 'ICD10CM', 'NDC') AS vocabulary_id,
    if(i % 15 = 0,
        printf('%c%02d.%03d', 65 + i // 15 % 20, i // 300 % 100, i // 30000 % 1000),
        printf('%011d', i)) AS concept_code
FROM range(standard(), $n) AS t (i);

INSERT INTO cdm.concept_synonym BY NAME
SELECT 100000000 + i * 2 AS concept_id, name_of(i) AS concept_synonym_name FROM range($n // 3) AS t (i);

INSERT INTO cdm.concept_ancestor BY NAME
SELECT id_of(tree, node >> up) AS ancestor_concept_id, concept_id AS descendant_concept_id,
    up + below AS min_levels_of_separation, up + below AS max_levels_of_separation
FROM (SELECT *, 0 AS below FROM nodes UNION ALL SELECT *, 1 FROM own), range(24) AS t (up)
WHERE node >> up > 0;

CREATE TEMP VIEW links (one, other, forth, back) AS
SELECT concept_id, concept_id, 'Maps to', 'Mapped from' FROM nodes
UNION ALL
SELECT 100000000 + i, id_of(if(i % 15 = 0, 0, 6), 1 + pick(i, standard() // 12)), 'Maps to',
    'Mapped from'
FROM range(standard(), $n) AS t (i)
UNION ALL
SELECT concept_id, id_of(tree, node // 2), 'Is a', 'Subsumes' FROM nodes WHERE node > 1
UNION ALL
SELECT 100000000 + i % standard(), 100000000 + pick(i, standard()), 'Has part', 'Part of'
FROM range(standard() * 5 // 2) AS t (i);

INSERT INTO cdm.concept_relationship (concept_id_1, concept_id_2, relationship_id)
SELECT one, other, forth FROM links UNION ALL SELECT other, one, back FROM links;

-- Each person has a note that names fifty concepts.
INSERT INTO cdm.note BY NAME
SELECT subject_id AS note_id, subject_id AS person_id, cohort_start_date AS note_date,
    string_agg(name_of(100000000 + pick(subject_id * 50 + k, standard())), '. ' ORDER BY k) AS note_text
FROM cdm.cohort, range(50) AS t (k) GROUP BY subject_id, cohort_start_date;
