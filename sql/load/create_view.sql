{# Names a query, such as one over files that stay where they are. #}
CREATE VIEW {{ name }} AS {{ rows }}
