{# Makes a table of files that stay where they are. #}
CREATE VIEW {{ name }} AS {{ rows }}
