# yaml-language-server: $schema=task.schema.json
format: 1
id: template
name: An alarm for an irregular rhythm
version: 0.1.0
description: Watch one lead of ECG as it arrives, and say at each moment whether its rhythm is irregular.
adapter: public.adapter:Adapter
score: {metric: f1_micro, least_gain: 1}

limits:
  seconds: 600
  memory_mib: 4096

# The builder, the adapter, the evaluator and TASK.md all read these facts from here.
protocol:
  fs: 100     # samples a second
  block: 200  # samples that the submission gets at a time

# For real recordings, name their source, write a builder for them beside `synthetic` in public/data.py,
# give the first three parts `sources: [clinic]` and their `records`, and run `ecg-edgebench data TASK --pin`,
# also with `--cohort sealed`.
#
# sources:
#   clinic: {title: Our own recordings, folder: ~/recordings}

parts:
  train: &made_up
    builder: public.data:synthetic
    records: [a01, a02, a03, a04, a05, a06, a07, a08, a09, a10]
  hidden: {<<: *made_up, records: [b01, b02, b03, b04, b05, b06, b07, b08, b09, b10]}
  sealed: {<<: *made_up, records: [c01, c02, c03, c04, c05, c06, c07, c08, c09, c10, c11, c12, c13, c14, c15]}
  smoke_train: {<<: *made_up, records: [d01, d02, d03, d04]}
  smoke_hidden: {<<: *made_up, records: [e01, e02, e03]}

cohorts:
  official: {public: train, hidden: hidden}  # gives the feedback score
  sealed: {public: train, hidden: sealed}  # ranks runs; in no image
  smoke: {public: smoke_train, hidden: smoke_hidden}
