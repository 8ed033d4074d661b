"""The pattern-wide association study: from a corpus and an outcome to a table of patterns."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.discovery.corpus import Corpus
from omopfeat.discovery.export import regexes
from omopfeat.discovery.induction import Expressions, Inducer
from omopfeat.discovery.notation import Notation, literal
from omopfeat.discovery.permutation import adjust, shuffles
from omopfeat.discovery.search import search_ngrams, search_numerics
from omopfeat.discovery.statistics import Measured, Target
from omopfeat.progress import step
from omopfeat.study.discovery import Discovery
from omopfeat.text.scanning import Array

FIGURES = {
    "cases": "Int64",
    "controls": "Int64",
    "log_odds_ratio": "float64",
    "p_value": "float64",
    "p_fwer": "float64",
    "q_fdr": "float64",
    "passes_fwer": "bool",
    "passes_fdr": "bool",
    "people": "int64",
    "auc": "float64",
    "rho": "float64",
    "log10_p": "float64",
}
PATTERN_COLUMNS = {
    "pattern": "str",
    "kind": "str",
    **FIGURES,
    "profile": "int64",
    "rarest": "int64",
    "regex": "str",
}
_SHUFFLES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Scan:
    """The rows that are listed, best first, and how many distinct tests were made."""

    table: pd.DataFrame
    tests: int


class Search:
    """All that is found in a corpus without an outcome."""

    def __init__(self, corpus: Corpus, settings: Discovery) -> None:
        self.corpus, self.settings = corpus, settings
        self.ngrams = search_ngrams(corpus, settings)
        self.support = np.diff(self.ngrams.X.indptr)
        self._inducer = Inducer(corpus, self.ngrams)
        self._order = np.argsort(self.ngrams.fingerprints)
        self._known = self.ngrams.fingerprints[self._order]

    def induce(self, log_p: Array, above: Array) -> tuple[Expressions, Array]:
        """The expressions, and the n-gram profile that has the very people of each, or -1."""
        screened = log_p if self.settings.induction else np.full(len(log_p), np.inf)
        found = self._inducer.induce(screened, above, self.settings.screen)
        at = np.searchsorted(self._known, found.fingerprints).clip(max=len(self._known) - 1)
        return found, np.where(self._known[at] == found.fingerprints, self._order[at], -1)


def scan_notes(
    corpus: Corpus,
    target: Target,
    settings: Discovery,
    seed: int = 1,
    strata: Array | None = None,
) -> Scan:
    """Test each n-gram, numeric pattern and induced expression, under one error rate."""
    with step("Searching for patterns"):
        search, numerics = Search(corpus, settings), search_numerics(corpus, settings)
        ngrams, measured = search.ngrams, Measured(numerics.values)
        sums = ngrams.X @ target.scores
        induced, twin = search.induce(*target.test(search.support, sums))

    def permuted() -> Iterator[list[Array]]:
        for scores, sums in _shuffled(ngrams.X, target, settings, seed, strata):
            log_p, above = target.test(search.support, sums)
            found, twin = search.induce(log_p, above)
            again = target.test(np.diff(found.X.indptr), found.X @ scores)[0][twin < 0]
            yield [np.append(log_p, measured.test(scores, target.binary).log_p), again]

    # Patterns that the same people have are one test. Each pattern points at its row here.
    own = induced.X[twin < 0]
    parts = [
        _presence(target, search.support, sums),
        _values(target, measured),
        _presence(target, np.diff(own.indptr), own @ target.scores),
    ]
    tests = _adjusted([pd.concat(parts[:2]), parts[2]], permuted(), settings)
    first_numeric, first_regex, _ = np.cumsum(list(map(len, parts)))
    regex_row = np.where(twin < 0, first_regex + np.cumsum(twin < 0) - 1, twin)
    longest = ngrams.longest()
    reach = np.zeros(len(tests), np.int8)
    reach[ngrams.profile[longest]] = ngrams.length[longest]
    longer = np.flatnonzero(induced.length > reach[regex_row])

    rows = ngrams.profile[longest], first_numeric + np.arange(len(parts[1])), regex_row[longer]
    plain, numeric, regex = (_listed(tests, each, settings.top) for each in rows)
    expressions = [
        *map(literal, ngrams.sequences(longest[plain])),
        *(literal(numerics.sequences[at]) for at in numeric),
        *(induced.expressions[at] for at in longer[regex]),
    ]
    row = np.concatenate((rows[0][plain], rows[1][numeric], rows[2][regex]))
    table = tests.iloc[row].assign(
        pattern=list(map(Notation(corpus.vocabulary).write, expressions)),
        kind=np.repeat(["ngram", "numeric", "regex"], [len(plain), len(numeric), len(regex)]),
        profile=row,
        regex=regexes(corpus, expressions),
    )
    whole = table["people"].to_numpy()[: len(plain) + len(numeric)]
    table = _best_first(table.assign(rarest=np.append(whole, induced.rarest[longer[regex]])))
    table["profile"] = pd.factorize(table["profile"])[0] + 1
    return Scan(table[[*PATTERN_COLUMNS]].astype(PATTERN_COLUMNS), len(tests))


def scan_columns(
    X: sparse.csr_matrix,
    columns: pd.DataFrame,
    target: Target,
    settings: Discovery,
    seed: int = 1,
    strata: Array | None = None,
) -> Scan:
    """Test the presence of each column of people by features that `min_people` people have."""
    present = sparse.csr_matrix((X != 0).T)
    common = np.flatnonzero(np.diff(present.indptr) >= settings.min_people)
    present = present[common]
    support = np.diff(present.indptr)
    shuffled = _shuffled(present, target, settings, seed, strata)
    permuted = ([target.test(support, sums)[0]] for _, sums in shuffled)
    tests = _adjusted([_presence(target, support, present @ target.scores)], permuted, settings)
    table = columns.iloc[common].reset_index(drop=True).join(tests[[*FIGURES]].astype(FIGURES))
    return Scan(table.sort_values("log10_p", kind="stable", ignore_index=True), len(tests))


def _shuffled(
    X: sparse.csr_matrix, target: Target, settings: Discovery, seed: int, strata: Array | None
) -> Iterator[tuple[Array, Array]]:
    """Each permutation's scores, and their sum over each row's people."""
    orders = shuffles(len(target), settings.permutations, seed, strata)
    with step("Permuting the outcome", settings.permutations) as advance:
        while batch := list(islice(orders, _SHUFFLES_AT_ONCE)):
            scores = target.scores[np.array(batch)]
            for pair in zip(scores, np.ascontiguousarray((X @ scores.T).T), strict=True):
                yield pair
                advance()


def _presence(target: Target, support: Array, sums: Array) -> pd.DataFrame:
    table = pd.DataFrame({"people": support, "log_p": target.test(support, sums)[0]})
    if not target.binary:
        return table.assign(auc=target.rank_test(support, sums).effect + 0.5)
    odds = target.fisher.log_odds_ratio(sums, support - sums)
    return table.assign(cases=sums, controls=support - sums, log_odds_ratio=odds)


def _values(target: Target, measured: Measured) -> pd.DataFrame:
    log_p, effect = measured.test(target.scores, target.binary)
    table = pd.DataFrame({"people": measured.sizes, "log_p": log_p})
    if not target.binary:
        return table.assign(rho=effect)
    cases = measured.cases(target.scores)
    return table.assign(cases=cases, controls=measured.sizes - cases, auc=effect + 0.5)


def _adjusted(
    families: list[pd.DataFrame], permuted: Iterator[list[Array]], settings: Discovery
) -> pd.DataFrame:
    tests = pd.concat(families, ignore_index=True)
    log_p = tests["log_p"].to_numpy()
    family_wise = rate = np.full(len(tests), np.nan)
    if settings.permutations and len(tests):
        family_wise, rate = adjust([each["log_p"].to_numpy() for each in families], permuted)
    return tests.assign(
        p_value=np.exp(log_p),
        log10_p=(log_p / np.log(10)).round(9),
        p_fwer=family_wise,
        q_fdr=rate,
        passes_fwer=family_wise <= settings.alpha,
        passes_fdr=rate <= settings.alpha,
    ).reindex(columns=[*FIGURES])


def _listed(tests: pd.DataFrame, rows: Array, top: int) -> Array:
    """Which of `rows` pass, or are among the `top` best."""
    listed = (tests["passes_fwer"] | tests["passes_fdr"]).to_numpy()[rows]
    listed[np.argsort(tests["log10_p"].to_numpy()[rows], kind="stable")[:top]] = True
    return np.flatnonzero(listed)


def _best_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values(["log10_p", "profile", "kind", "pattern"], ignore_index=True)
