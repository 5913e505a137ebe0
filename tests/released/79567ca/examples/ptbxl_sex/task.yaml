format: 1
id: ptbxl_sex
name: Sex from the 12-lead ECG
version: 1.0.0
description: Tell a patient's recorded sex from ten seconds of resting 12-lead ECG, where 1 is female and 0 is male.
kits: [recordings]
adapter: kits.recordings.adapter:Adapter
score: {metric: auroc, worst: 50}
limits: {seconds: 600, memory_mib: 4096}

protocol:
  kind: binary
  targets: [sex]
  fs: 500
  leads: [I, II, III, aVR, aVL, aVF, V1, V2, V3, V4, V5, V6]
  table: {file: ptbxl_database.csv, name: filename_hr, subject: patient_id}

sources:
  ptbxl:
    title: PTB-XL, a large publicly available electrocardiography dataset
    path: ptb-xl/1.0.1
    url: https://physionet.org/files/ptb-xl/1.0.1/
    doi: 10.13026/x4td-x982
    licence: CC-BY-4.0

# The first 500 recordings. No patient whom a shipped task hides is in `train`.
parts:
  train: &real {builder: "kits.recordings.data:recorded", sources: [ptbxl], records: splits/train.csv}
  hidden: {<<: *real, records: splits/hidden.csv}
  sealed: {<<: *real, records: splits/sealed.csv}
  smoke_train: {builder: "kits.recordings.data:synthetic", options: {subjects: 20}}
  smoke_hidden: {builder: "kits.recordings.data:synthetic", options: {subjects: 10}}

cohorts:
  official: {public: train, hidden: hidden}
  sealed: {public: train, hidden: sealed}
  smoke: {public: smoke_train, hidden: smoke_hidden}
