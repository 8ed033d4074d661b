"""Publishing jobs without a CDM, to run in processes that a test may end."""

import os
import resource
import signal
from contextlib import contextmanager
from functools import partial

import pandas as pd

import omopfeat
from omopfeat.errors import OmopfeatError
from omopfeat.results.history import is_unmade
from omopfeat.results.publishing import Candidate, Target, publish, version_in_force


def candidate(people):
    people, date = list(people), pd.Timestamp("2020-06-15").as_unit("s")
    cohort = {"subject_id": people, "cohort_start_date": date, "cohort_end_date": date}
    scores = {"person_id": people, "index_date": date, "probability": 0.9, "flagged": True}
    about = {"action": "score", "study": "test", "as_of_date": None, "entries": len(people)}
    return Candidate(about, pd.DataFrame(cohort), pd.DataFrame(scores))


def put(db, people, cohort_id=1, after_write=None, **options):
    """Publish these people. `after_write(session)` is called after each statement that writes."""
    warehouse = omopfeat.connect(db)
    if is_unmade(warehouse):
        omopfeat.migrate(warehouse)
    target = Target(cohort_id, force=True, **options)
    over = version_in_force(warehouse, target)
    if after_write:
        _watch(warehouse.results, after_write)
    return publish(warehouse, target, candidate(people), over)


def _watch(database, after_write):
    writing = database.writing

    def write(session, original, *arguments):
        original(*arguments)
        after_write(session)

    @contextmanager
    def watched():
        with writing() as session:
            session.execute = partial(write, session, session.execute)
            session.append = partial(write, session, session.append)
            yield session

    database.writing = watched


def die_after(writes, db, people, options):
    """Be killed after that many statements, if the job has that many."""
    done = []

    def count(session):
        done.append(session)
        if len(done) == writes:
            os.kill(os.getpid(), signal.SIGKILL)

    put(db, people, after_write=count, **options)


def fill_the_disk(db, people):
    """Let no file grow once the job has begun to write."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    try:
        put(db, people, after_write=lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99)))
    except OmopfeatError as error:
        os._exit(error.exit_code)
