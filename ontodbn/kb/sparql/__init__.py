"""SPARQL over the records: an Oxigraph index that follows the file, and the processes that answer visitors."""
