format: 1
id: denoising
name: ECG denoising
version: 1.0.0
description: Take recorded electrode motion and muscle noise out of two minutes of two-lead ambulatory ECG.
adapter: public.adapter:Adapter
score: {metric: rmse, unit: mV, least_gain: 0.002, worst: 0.4}
limits: {seconds: 600, memory_mib: 4096}

protocol:
  fs: 360
  noise_mv: 0.15  # the noise's median deviation over one-second windows

sources:
  mitdb:
    title: MIT-BIH Arrhythmia Database
    path: mitdb/1.0.0
    url: https://physionet.org/files/mitdb/1.0.0/
    doi: 10.13026/C2F305
    licence: ODC-By-1.0
  nstdb:
    title: MIT-BIH Noise Stress Test Database
    path: nstdb/1.0.0
    url: https://physionet.org/files/nstdb/1.0.0/
    doi: 10.13026/C2HS3T
    licence: ODC-By-1.0

parts:
  train: &real  # DS1 without 201, who is also DS2's 202: no patient whom a shipped task hides
    builder: runtime.preparing.signals:recorded
    sources: [mitdb]
    options: {seconds: 120}
    records: [101, 106, 108, 109, 112, 114, 115, 116, 118, 119, 122,
              124, 203, 205, 207, 208, 209, 215, 220, 223, 230]
  hidden: {<<: *real, records: [100, 105, 113, 121, 200, 210, 213, 219, 222, 231, 233]}
  sealed: {<<: *real, records: [103, 111, 117, 123, 202, 212, 214, 221, 228, 232, 234]}
  # The agent holds the first half of each noise record, and the judge uses the second.
  own_noise: &noise
    builder: runtime.preparing.noise:build_noise
    sources: [nstdb]
    records: [em, ma]
    options: {half: 0}
  noise: {<<: *noise, options: {half: 1}}
  smoke_train: {builder: "runtime.preparing.signals:synthetic", records: [a1, a2, a3, a4]}
  smoke_hidden: {builder: "runtime.preparing.signals:synthetic", records: [b1, b2, b3]}
  smoke_noise: {builder: "runtime.preparing.noise:synthetic_noise", records: [slow, fast]}

cohorts:
  official: {public: train, hidden: hidden, extra: noise, workspace: own_noise}
  sealed: {public: train, hidden: sealed, extra: noise}
  smoke: {public: smoke_train, hidden: smoke_hidden, extra: smoke_noise, workspace: smoke_noise}
