"""Cascaded ridge regression on HOG: the SDM and CCR detectors and the UT-AAM fitter."""
