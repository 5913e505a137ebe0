format: 1
id: qrs_detection
name: QRS detection
version: 1.0.0
description: Find every heartbeat in five minutes of one lead of ambulatory ECG.
adapter: public.adapter:Adapter
score: {metric: f1_micro, least_gain: 0.2, worst: 50}
limits: {seconds: 600, memory_mib: 4096}

protocol:
  seconds: 300       # of each record, from its start
  tolerance: 0.15    # seconds between a detection and its beat
  symbols: NLRejAaJSVEF/fQB  # the annotations that are beats

sources:
  mitdb:
    title: MIT-BIH Arrhythmia Database
    path: mitdb/1.0.0
    url: https://physionet.org/files/mitdb/1.0.0/
    doi: 10.13026/C2F305
    licence: ODC-By-1.0

parts:
  train:  # DS1 without 201, who is also DS2's 202: no patient whom a shipped task hides
    builder: public.data:recorded
    sources: [mitdb]
    records: [101, 106, 108, 109, 112, 114, 115, 116, 118, 119, 122,
              124, 203, 205, 207, 208, 209, 215, 220, 223, 230]
  hidden:  # every other record of DS2
    builder: public.data:recorded
    sources: [mitdb]
    records: [100, 105, 113, 121, 200, 210, 213, 219, 222, 231, 233]
  sealed:
    builder: public.data:recorded
    sources: [mitdb]
    records: [103, 111, 117, 123, 202, 212, 214, 221, 228, 232, 234]
  smoke_train: {builder: "public.data:synthetic", records: [a1, a2, a3, a4]}
  smoke_hidden: {builder: "public.data:synthetic", records: [b1, b2, b3]}

cohorts:
  official: {public: train, hidden: hidden}
  sealed: {public: train, hidden: sealed}
  smoke: {public: smoke_train, hidden: smoke_hidden}
