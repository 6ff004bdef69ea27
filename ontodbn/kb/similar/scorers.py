"""Retrieval models. Each takes the query's terms as their weights and postings, and scores every document."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np

from ontodbn.kb.similar.index import Array, Index

Scorer = Literal["bm25", "inference", "belief", "canonical"]
Query = Sequence[tuple[float, Array]]
DEFAULT: Scorer = "inference"  # by benchmarks/retrieval.py
K1, B = 1.2, 0.75  # the usual values, not tuned
DEFAULT_BELIEF = 0.4  # Turtle and Croft's, in a term that a document lacks
MOST_TERMS = 24  # of a query


def bm25(index: Index, query: Query) -> Array:
    """Robertson and Zaragoza (2009), with Lucene's idf, which is never negative."""

    def weight(postings: Array) -> Array:
        idf = math.log(1 + (index.size - len(postings) + 0.5) / (len(postings) + 0.5))
        return idf * (K1 + 1) * _saturated(index, postings, K1)

    return _total(index, query, weight)


def inference(index: Index, query: Query) -> Array:
    """P(query | this document alone is observed) in Turtle and Croft's (1991) network, under a weighted-sum query node.

    The beliefs in terms are those of their later system, INQUERY (Allan and others, 1997).
    """

    def gain(postings: Array) -> Array:
        idf = math.log((index.size + 0.5) / len(postings)) / math.log(index.size + 1)
        return (1 - DEFAULT_BELIEF) * idf * _saturated(index, postings, 2)

    return DEFAULT_BELIEF + _total(index, query, gain) / sum(weight for weight, _ in query)


def belief(index: Index, query: Query) -> Array:
    """P(document | query) in Ribeiro-Neto and Muntz's (1996) network, whose tables make it the tf-idf cosine."""
    weighted = [(weight * _idf(index, postings), postings) for weight, postings in query]
    products = _total(index, weighted, lambda postings: postings["count"] * _idf(index, postings))
    return _shares(products, np.sqrt(index.sums(_squared)) * math.hypot(*(weight for weight, _ in weighted)))


def canonical(index: Index, query: Query) -> Array:
    """P(document | the query's terms are relevant) in de Campos, Fernández-Luna and Huete's (2003) simple network.

    P(document | its terms) adds the weights of the relevant ones. Each of M terms is relevant with prior 1/M.
    """
    totals, prior = index.sums(_canonical), 1 / len(index.terms())
    asked = _total(index, [(1, postings) for _, postings in query], lambda postings: _canonical(index, postings))
    alpha = math.sqrt(totals.max())  # so that no document's weights add up to over 1
    return _shares(asked + prior * (totals - asked), alpha * np.sqrt(totals))


SCORERS: dict[Scorer, Callable[[Index, Query], Array]] = {
    "bm25": bm25,
    "inference": inference,
    "belief": belief,
    "canonical": canonical,
}


def rank(
    index: Index, weights: Mapping[str, float], scorer: Scorer, top: int, without: Sequence[int | slice] = ()
) -> list[tuple[int, float]]:
    """The best documents that have one of the query's most telling terms, with their scores. Later ones win ties."""
    found = {term: count for term, count in index.frequencies(weights).items() if count}
    telling = sorted(found, key=lambda term: -weights[term] * math.log(1 + index.size / found[term]))[:MOST_TERMS]
    if not telling:
        return []
    query = [(weights[term], index.postings(term)) for term in telling]
    scores, matched = SCORERS[scorer](index, query), np.zeros(index.end, bool)
    for _, postings in query:
        matched[postings["document"].astype(np.intp)] = True
    for documents in without:
        matched[documents] = False
    best = np.flatnonzero(matched)
    if len(best) > top:
        best = best[scores[best] >= np.partition(scores[best], -top)[-top]]
    best = best[np.argsort(scores[best], kind="stable")[::-1][:top]]
    return list(zip(best.tolist(), scores[best].tolist()))


def _total(index: Index, query: Query, value: Callable[[Array], Array]) -> Array:
    scores = np.zeros(index.end)
    for weight, postings in query:
        np.add.at(scores, postings["document"].astype(np.intp), weight * value(postings))
    return scores


def _saturated(index: Index, postings: Array, half: float) -> Array:
    """The count on a scale from 0 to 1. In a document of average length, `half` occurrences give a half."""
    counts = postings["count"].astype(float)
    damping = postings["length"] * (half * B * index.size / index.length) + half * (1 - B)
    return np.asarray(counts / (counts + damping))


def _idf(index: Index, postings: Array) -> float:
    return math.log(index.size / len(postings))


def _squared(index: Index, postings: Array) -> Array:
    return np.asarray((postings["count"] * _idf(index, postings)) ** 2)


def _canonical(index: Index, postings: Array) -> Array:
    return np.asarray(postings["count"] * _idf(index, postings) ** 2)


def _shares(parts: Array, wholes: Array) -> Array:
    return parts / np.where(wholes > 0, wholes, 1)
