{# Waits until no other transaction holds the named lock, and holds it to the end of this one. #}
{{ db.lock(name) }}
