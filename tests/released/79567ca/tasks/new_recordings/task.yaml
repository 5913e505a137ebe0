# yaml-language-server: $schema=task.schema.json
format: 1
id: "new_recordings"
name: Age from the ECG
version: 0.1.0
description: Estimate the age of patients that the model has never seen, from one recording each time.
kits: [recordings]
adapter: kits.recordings.adapter:Adapter
# For labels, use {metric: auroc}, or average_precision, f1_macro, f1_micro or accuracy.
score: {metric: mae, unit: years, least_gain: 0.5, worst: 20}

limits:
  seconds: 600
  memory_mib: 4096

# The builder, the evaluator and TASK.md all read these facts from here.
protocol:
  kind: regression  # or binary, or multi_label
  targets: [age]    # the table's column; for multi_label, a column of 0 and 1 for each label
  fs: 100           # recordings at another rate are resampled
  leads: [I, II]    # these leads, in this order
  # table: {file: ptbxl_database.csv, name: filename_hr, subject: patient_id}

# For real recordings, name their source and its table, give the first three parts
# `builder: kits.recordings.data:recorded`, `sources: [ptbxl]` and a share of the patients, such as
# `options: {share: [0, 0.6]}`, and run `ecg-edgebench data TASK --pin`, also with `--cohort sealed`.
#
# sources:
#   ptbxl:
#     title: PTB-XL, a large publicly available electrocardiography dataset
#     path: ptb-xl/1.0.1
#     url: https://physionet.org/files/ptb-xl/1.0.1/
#     doi: 10.13026/x4td-x982
#     licence: CC-BY-4.0

parts:
  train: {builder: "kits.recordings.data:synthetic", options: {subjects: 100}}
  hidden: {builder: "kits.recordings.data:synthetic", options: {subjects: 50}}
  sealed: {builder: "kits.recordings.data:synthetic", options: {subjects: 50}}
  smoke_train: {builder: "kits.recordings.data:synthetic", options: {subjects: 30}}
  smoke_hidden: {builder: "kits.recordings.data:synthetic", options: {subjects: 20}}

cohorts:
  official: {public: train, hidden: hidden}  # gives the feedback score
  sealed: {public: train, hidden: sealed}  # ranks runs; in no image
  smoke: {public: smoke_train, hidden: smoke_hidden}
