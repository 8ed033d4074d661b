{# One row for each code of each file. A test that ever has a number is a measurement throughout,
   which `min` gives since Measurement sorts before Observation. #}
SELECT file, system, code, min(domain) AS domain, COALESCE(min(description), code) AS name,
    {# CVX writes 08 where some releases of the vocabulary, and of Synthea, write 8. #}
    CASE WHEN system = 'CVX' THEN ltrim(code, '0') ELSE code END AS spelling
FROM kinds
GROUP BY file, system, code
UNION ALL
SELECT DISTINCT 'units', 'UCUM', units, 'Unit', units, units FROM kinds WHERE units IS NOT NULL
