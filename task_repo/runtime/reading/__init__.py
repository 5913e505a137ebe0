"""Reading WFDB records, EDF files and tables. Only a build needs this."""
