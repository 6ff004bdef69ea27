"""The server: pages at /, JSON under /api, and SPARQL at /sparql."""
