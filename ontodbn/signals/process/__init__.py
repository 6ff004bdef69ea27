"""A process as a linear Gaussian network: when it goes wrong, where that began, and by which path it spread."""
