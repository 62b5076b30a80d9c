"""The UT-AAM: mode weights, building, fitting to landmarks and storage."""
