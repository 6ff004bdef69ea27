"""The index and the retrieval models, against their definitions on tiny random collections."""

import random
from collections import Counter
from itertools import product
from math import hypot, log, prod, sqrt

import pytest

from ontodbn import KnowledgeBase
from ontodbn.kb.similar.index import BLOCK, Index
from ontodbn.kb.similar.scorers import rank


class Reference:
    def __init__(self, documents, query):
        self.documents, self.n = documents, len(documents)
        self.df = Counter(term for counts in documents.values() for term in counts)
        self.query = {term: weight for term, weight in query.items() if term in self.df}
        self.idf = {term: log(self.n / df) for term, df in self.df.items()}
        self.average = sum(counts.total() for counts in documents.values()) / self.n

    def worlds(self, chances):
        """Every set of terms that are on, with its probability."""
        for states in product([False, True], repeat=len(self.df)):
            on = {term for term, state in zip(self.df, states) if state}
            yield on, prod(chances[term] if term in on else 1 - chances[term] for term in self.df)

    def bm25(self, tf):
        damping = 1.2 * (0.25 + 0.75 * tf.total() / self.average)
        return sum(
            weight * log(1 + (self.n - self.df[t] + 0.5) / (self.df[t] + 0.5)) * 2.2 * tf[t] / (tf[t] + damping)
            for t, weight in self.query.items()
        )

    def inference(self, tf):
        damping = 0.5 + 1.5 * tf.total() / self.average
        beliefs = {
            t: 0.4 + 0.6 * tf[t] / (tf[t] + damping) * log((self.n + 0.5) / df) / log(self.n + 1)
            for t, df in self.df.items()
        }
        total = sum(self.query.values())
        return sum(p * sum(self.query.get(t, 0) for t in on) / total for on, p in self.worlds(beliefs))

    def belief(self, tf):
        joint = evidence = 0
        for on, p in self.worlds(dict.fromkeys(self.df, 0.5)):
            query_given = on == set(self.query)
            concept = {t: self.query.get(t, 1) * self.idf[t] for t in on}
            norms = hypot(*concept.values()) * hypot(*(tf[t] * self.idf[t] for t in tf))
            document_given = sum(weight * tf[t] * self.idf[t] for t, weight in concept.items()) / (norms or 1)
            joint, evidence = joint + p * query_given * document_given, evidence + p * query_given
        return joint / evidence

    def canonical(self, tf):
        def raw(counts):
            norm = sqrt(sum(count * self.idf[t] ** 2 for t, count in counts.items()))
            return {t: count * self.idf[t] ** 2 / (norm or 1) for t, count in counts.items()}

        alpha = max(sum(raw(counts).values()) for counts in self.documents.values()) or 1
        fitting = [it for it in self.worlds(dict.fromkeys(self.df, 1 / len(self.df))) if it[0] >= set(self.query)]
        return sum(p * sum(raw(tf).get(t, 0) for t in on) / alpha for on, p in fitting) / sum(p for _, p in fitting)


@pytest.mark.parametrize("seed", range(12))
def test_scores_follow_the_definitions_through_changes(tmp_path, seed):
    draw, documents = random.Random(seed), {}
    numbers = [2, 3, 4, BLOCK - 1, BLOCK, 3 * BLOCK]
    with KnowledgeBase(tmp_path / "plant.kb").database.writing() as connection:
        for _ in range(3):
            changes = {k: Counter(draw.choices("abcdef", k=draw.randint(1, 7))) for k in draw.sample(numbers, 4)}
            documents |= changes
            query = {term: draw.choice([0.5, 1, 2]) for term in draw.sample("abcdefg", 3)}
            reference = Reference(documents, query)
            for saved in (False, True):
                index = Index(connection, {} if saved else changes)
                for scorer in ("bm25", "inference", "belief", "canonical"):
                    score = getattr(reference, scorer)
                    expected = {k: score(counts) for k, counts in documents.items() if counts.keys() & query}
                    assert dict(rank(index, query, scorer, 10)) == pytest.approx(expected)
                    best = sorted(expected.values(), reverse=True)[:2]
                    assert [score for _, score in rank(index, query, scorer, 2)] == pytest.approx(best)
                index.save()
