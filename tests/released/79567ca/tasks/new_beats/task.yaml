# yaml-language-server: $schema=task.schema.json
format: 1
id: "new_beats"
name: Beat classification
version: 0.1.0
description: Label the heartbeats of patients that the model has never seen.
kits: [beats]
adapter: kits.beats.adapter:Adapter
score: {metric: f1_macro, least_gain: 1}

limits:
  seconds: 600
  memory_mib: 4096

# The builder, the evaluator and TASK.md all read these facts from here.
protocol:
  fs: 360
  first_lead: MLII
  window: [90, 162]  # samples before and after a beat that must lie inside the record
  classes:           # annotation symbols; every other symbol is no beat
    N: [N, L, R, e, j]
    S: [A, a, J, S]
    V: [V, E]
    Q: [F, /, f, Q]
  scored: [N, S, V]

# For real recordings, name their source, give the first three parts `builder: public.data:recorded`,
# `sources: [svdb]` and real record names, and run `ecg-edgebench data TASK --pin`, also with
# `--cohort sealed`.
#
# sources:
#   svdb:
#     title: MIT-BIH Supraventricular Arrhythmia Database
#     path: svdb/1.0.0
#     url: https://physionet.org/files/svdb/1.0.0/
#     doi: 10.13026/C2V30W
#     licence: ODC-By-1.0

parts:
  train:
    builder: public.data:synthetic
    records: [p01, p02, p03, p04, p05, p06, p07, p08, p09, p10]
  hidden:
    builder: public.data:synthetic
    records: [p11, p12, p13, p14, p15, p16, p17, p18]
  sealed:
    builder: public.data:synthetic
    records: [p21, p22, p23, p24, p25, p26, p27, p28]
  # For `final`. With real recordings, use `kits.beats.noise:recorded` on records of noise alone.
  noise_first_half: &half {builder: "kits.beats.noise:synthetic", records: [slow, fast], options: {half: 0}}
  noise_second_half: {<<: *half, options: {half: 1}}
  smoke_train:
    builder: public.data:synthetic
    records: [a1, a2, a3, a4, a5, a6]
  smoke_hidden:
    builder: public.data:synthetic
    records: [b1, b2, b3, b4]

cohorts:
  official: {public: train, hidden: hidden, workspace: noise_first_half}  # gives the feedback score
  sealed: {public: train, hidden: sealed}  # for `audit`; in no image
  final:  # ranks runs
    public: train
    hidden: sealed
    extra: noise_second_half
    options: {conditions: unpredictable}
  smoke: {public: smoke_train, hidden: smoke_hidden}
  shifted:
    public: train
    hidden: hidden
    signal: shift
    options: {change: "kits.beats.audit.changes:shift"}
