"""Ask a SPARQL 1.1 endpoint that the user has named."""

import os
import re
from base64 import b64encode
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qsl, urlsplit

from pyoxigraph import CanonicalizationAlgorithm, Dataset, NamedNode, RdfFormat, parse_query_results, serialize
from pyoxigraph import QueryResultsFormat as Results

from ontodbn.errors import ModelError, Problem, RemoteError, import_extra
from ontodbn.ontology.blanks import unname_blanks
from ontodbn.ontology.syntaxes.reading import LARGEST_FILE, Parsed, read_file
from ontodbn.wording import printable

SECONDS_TO_ANSWER = 30
_MARK = "sparql+"


class Endpoint:
    """Each purpose has credentials of its own, so that one store's are never sent to another."""

    def __init__(self, url: str, purpose: Literal["LOAD", "PUBLISH"]) -> None:
        self._variables = f"ONTODBN_{purpose}_"
        try:
            self._parts = urlsplit(re.sub(f"(?i)^{re.escape(_MARK)}", "", url))
            valid = self._parts.scheme in ("http", "https") and self._parts.hostname and self._parts.port != 0
        except ValueError:
            valid = False
        # Neither message repeats the address, which may hold a password.
        if not valid:
            raise RemoteError("", "has no valid address", "give one such as http://localhost:7878/update")
        if "@" in self._parts.netloc:
            raise RemoteError("", "has credentials in its address", self._how_to_log_in)
        self.name = self._parts._replace(query="", fragment="").geturl()  # a parameter may be a key
        self._library = import_extra("SPARQLWrapper", "remote")

    def send(self, text: str, form: str = "xml") -> bytes:
        """The answer to a query or an update."""
        from http.client import HTTPException
        from urllib.error import HTTPError

        refusals = self._library.SPARQLExceptions.SPARQLWrapperException, HTTPError
        try:
            with self._client(text, form).query().response as response:
                if response.url.partition("?")[0] != self.name:  # the redirected request has lost its body
                    raise RemoteError(self.name, "redirects elsewhere", "give its final address")
                content: bytes = response.read(LARGEST_FILE + 1)
                if len(content) > LARGEST_FILE:
                    raise RemoteError(self.name, f"sent over {LARGEST_FILE >> 20} MB", "name the model's graph")
                return content
        except refusals as error:
            reply: Any = error if isinstance(error, HTTPError) else error.__context__
            reply.close()  # unread, since it may quote the credentials
            status = reply.code
            remedy = "check its address, since queries and updates often have one each, and its log"
            message = f"refused the request with HTTP status {status}"
            raise RemoteError(self.name, message, self._how_to_log_in if status in (401, 403) else remedy) from None
        except OSError as error:
            message = printable(f"does not answer ({getattr(error, 'reason', error)})")
            raise RemoteError(self.name, message, "check that it is running") from None
        except (HTTPException, ValueError) as error:  # whose text may quote a header
            message = f"cannot be talked to ({type(error).__name__})"
            raise RemoteError(self.name, message, "check its address, the credentials and its log") from None

    @property
    def _how_to_log_in(self) -> str:
        return f"set {self._variables}USER and {self._variables}PASSWORD, or {self._variables}TOKEN, in the environment"

    def _client(self, text: str, form: str) -> Any:
        client = self._library.SPARQLWrapper(self.name, returnFormat=form, agent="ontodbn")
        client.setQuery(text.split(maxsplit=1)[0])  # to find this word it would search megabytes, slowly
        client.queryString = text
        client.setMethod("POST")
        client.setRequestMethod("postdirectly" if client.isSparqlUpdateRequest() else "urlencoded")
        client.setOnlyConneg(True)
        client.setTimeout(SECONDS_TO_ANSWER)
        for name, value in parse_qsl(self._parts.query):
            client.parameters.setdefault(name, []).append(value)
        user, password, token = (os.environ.get(self._variables + each, "") for each in ("USER", "PASSWORD", "TOKEN"))
        if user or token:
            # SPARQLWrapper's own header would follow a redirect to any host.
            request, basic = client._createRequest(), b64encode(f"{user}:{password}".encode()).decode()
            request.add_unredirected_header("Authorization", f"Bearer {token.strip()}" if token else f"Basic {basic}")
            client._createRequest = lambda: request
        return client


def is_endpoint(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith((f"{_MARK}http:", f"{_MARK}https:"))


def read_endpoint(source: str) -> Parsed:
    """The default graph of sparql+URL, or the named one of sparql+URL#GRAPH."""
    try:
        return _read(Endpoint(source, "LOAD"), source.partition("#")[2])
    except RemoteError as error:
        raise ModelError(Problem(error.args[0], "the endpoint", *error.args[1:])) from None


def _read(endpoint: Endpoint, graph: str) -> Parsed:
    try:
        pattern = f"GRAPH {NamedNode(graph)} {{ ?s ?p ?o }}" if graph else "?s ?p ?o"
    except ValueError:
        raise RemoteError(endpoint.name, "is followed by no graph's IRI", "give it in full after the #") from None
    counted = endpoint.send(f"SELECT (COUNT(*) AS ?n) {{ SELECT DISTINCT ?s ?p ?o {{ {pattern} }} }}")
    try:
        [[count]] = parse_query_results(BytesIO(counted), Results.XML)  # type: ignore[misc]
        expected = int(count.value)
    except (SyntaxError, ValueError, TypeError):
        raise RemoteError(endpoint.name, "does not answer in SPARQL", "give its address for queries") from None
    if not expected:
        raise RemoteError(endpoint.name, "has nothing in that graph", "name the model's graph after a #")
    name = Path(f"{_MARK}{endpoint.name}")
    sent = read_file(name, endpoint.send(f"CONSTRUCT {{ ?s ?p ?o }} WHERE {{ {pattern} }}", "turtle")).triples
    if (found := len(set(sent))) < expected:  # many stores cut an answer short without a word
        raise RemoteError(endpoint.name, f"sent {found} of {expected} triples", "raise its limit on results")
    # The version is a hash of the content, which so must not depend on the store's order or its blank nodes' labels.
    dataset = Dataset(read_file(name, unname_blanks(serialize(sent, format=RdfFormat.N_QUADS) or b"")).triples)
    dataset.canonicalize(CanonicalizationAlgorithm.RDFC_1_0)
    content = "".join(sorted(f"{quad.triple} .\n" for quad in dataset)).encode()
    return replace(read_file(name, content), name=endpoint.name + (f"#{graph}" if graph else ""), path=None)
