"""The UT-AAM's cascaded fitter."""
