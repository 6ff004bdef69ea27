"""From a labelled table to a calibrated classifier, chosen by cross-validation."""
