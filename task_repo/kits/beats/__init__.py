"""Beat classification: records, the WFDB reader, the metric and the fit-then-predict protocol."""
