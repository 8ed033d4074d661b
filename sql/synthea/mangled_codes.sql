{# One row for each code that is written as a float, such as 1.551E+12 or 44054006.0. #}
SELECT DISTINCT code FROM kinds WHERE regexp_full_match(code, '\d([.,]\d+)?[eE]\+\d+|\d{5,}\.0')
