"""ECG-EdgeBench's host side. Programs use the `ecg-edgebench` command; these modules are internal."""
