"""Text and findings as index terms. A change here needs a migration that marks every document as stale."""

import re
import threading
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import Stemmer

from ontodbn.wording import printable

Term = tuple[str, str]  # as it is indexed, and as it is shown
FINDING = "="  # starts a finding's term, and no word's

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"  # Thai, Lao, CJK
_RUN = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)")
_EMPTY = re.compile(
    "[a-z]|an|and|are|as|at|be|been|by|for|from|had|has|have|in|is|it|its|of|on|or|that|the|this|to|was|were|with"
)
_STEMMER, _STEMMING = Stemmer.Stemmer("english", 0), threading.Lock()  # a stemmer has state


def text_terms(text: str) -> list[Term]:
    return [term for chunk in text.split() for term in _chunk_terms(chunk)]


@lru_cache(2**15)
def _chunk_terms(chunk: str) -> list[Term]:
    chunk = re.sub(r"(?<=[^\W\d])[-_](?=\d)", "", unicodedata.normalize("NFKC", chunk).casefold())  # P-101 is P101
    terms = []
    for unspaced, word in _RUN.findall(chunk):
        if unspaced:  # single characters and pairs need no dictionary
            terms += [(each, each) for each in (*unspaced, *map(str.__add__, unspaced, unspaced[1:]))]
        else:  # Pump7 is also a pump
            parts = dict.fromkeys([word, *re.findall(r"\d{3,}|\D{3,}", word)])
            terms += [(_stem(part), part) for part in parts if not _EMPTY.fullmatch(part)]
    return terms


def _stem(word: str) -> str:
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
    with _STEMMING:
        return str(_STEMMER.stemWord(bare.translate(str.maketrans("øłđı", "oldi"))))


def local(name: str) -> str:
    """A variable's name without its asset."""
    return name.rpartition(".")[2]


def finding_term(name: str) -> Term:
    shown = printable(local(name)).strip()
    return FINDING + shown.casefold(), shown


def in_words(names: Iterable[str]) -> str:
    """Gearbox1.HotOil as Hot Oil."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", local(name)) for name in names)
