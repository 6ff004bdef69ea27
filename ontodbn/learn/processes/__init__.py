"""Learning how a process's tags depend on each other in normal running."""
