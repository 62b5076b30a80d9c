"""The landmark detectors, SDM and CCR."""
