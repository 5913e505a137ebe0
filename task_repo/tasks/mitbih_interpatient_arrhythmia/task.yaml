format: 1
id: mitbih_interpatient_arrhythmia
name: MIT-BIH inter-patient arrhythmia classification
version: 1.2.0
description: >-
  Classify the heartbeats of patients that the model has never seen, in two-lead ambulatory ECG,
  under the inter-patient protocol of de Chazal, O'Dwyer and Reilly (2004).
kits: [beats]
adapter: kits.beats.adapter:Adapter
score: {metric: f1_macro}

limits:
  seconds: 1500
  memory_mib: 6144
  submission_kib: 65536
  submission_files: 2000

protocol:
  fs: 360
  first_lead: MLII
  window: [90, 162]  # samples before and after a beat that must lie inside the record
  classes:           # annotation symbols; every other symbol is no beat
    N: [N, L, R, e, j]
    S: [A, a, J, S]
    V: [V, E]
    F: [F]
    Q: [/, f, Q]
  scored: [N, S, V, F]

sources:
  mitdb:
    title: MIT-BIH Arrhythmia Database
    path: mitdb/1.0.0
    url: https://physionet.org/files/mitdb/1.0.0/
    doi: 10.13026/C2F305
    licence: ODC-By-1.0
    citation: >-
      Moody and Mark, IEEE Eng. Med. Biol. 20(3):45-50, 2001; and for PhysioNet,
      Goldberger et al., Circulation 101(23):e215-e220, 2000
  svdb:
    title: MIT-BIH Supraventricular Arrhythmia Database
    path: svdb/1.0.0
    url: https://physionet.org/files/svdb/1.0.0/
    doi: 10.13026/C2V30W
    licence: ODC-By-1.0
  nstdb:
    title: MIT-BIH Noise Stress Test Database
    path: nstdb/1.0.0
    url: https://physionet.org/files/nstdb/1.0.0/
    doi: 10.13026/C2HS3T
    licence: ODC-By-1.0
    citation: Moody, Muldrow and Mark, Computers in Cardiology 11:381-384, 1984

parts:
  ds1:
    builder: public.data:recorded
    sources: [mitdb]
    records: [101, 106, 108, 109, 112, 114, 115, 116, 118, 119, 122,
              124, 201, 203, 205, 207, 208, 209, 215, 220, 223, 230]
  ds2:
    builder: public.data:recorded
    sources: [mitdb]
    records: [100, 103, 105, 111, 113, 117, 121, 123, 200, 202, 210,
              212, 213, 214, 219, 221, 222, 228, 231, 232, 233, 234]
  svdb:
    builder: public.data:recorded
    sources: [svdb]
    records: [800, 801, 802, 803, 804, 805, 806, 807, 808, 809, 810, 811, 812,
              820, 821, 822, 823, 824, 825, 826, 827, 828, 829, 840, 841, 842,
              843, 844, 845, 846, 847, 848, 849, 850, 851, 852, 853, 854, 855,
              856, 857, 858, 859, 860, 861, 862, 863, 864, 865, 866, 867, 868,
              869, 870, 871, 872, 873, 874, 875, 876, 877, 878, 879, 880, 881,
              882, 883, 884, 885, 886, 887, 888, 889, 890, 891, 892, 893, 894]
  noise:
    builder: runtime.preparing.noise:build_noise
    sources: [nstdb]
    records: [bw, em, ma]
  # The agent holds the first half of each noise record, and `final` uses the second.
  noise_first_half: &half
    builder: kits.beats.noise:recorded
    sources: [nstdb]
    records: [em, ma]
    options: {half: 0}
  noise_second_half: {<<: *half, options: {half: 1}}
  smoke_noise: {builder: "kits.beats.noise:synthetic", records: [slow, fast], options: {half: 0}}
  smoke_train:
    builder: public.data:synthetic
    records: [a1, a2, a3, a4, a5, a6, a7, a8]
  smoke_hidden:
    builder: public.data:synthetic
    records: [b1, b2, b3, b4, b5, b6]

same_subject:
  - records: [mitdb/201, mitdb/202]
    known_flaw: The published split puts them on opposite sides; it is kept so that results compare.

cohorts:
  official:
    public: ds1
    hidden: ds2
    workspace: noise_first_half
    options: {final_scored: &three [N, S, V]}
  smoke: {public: smoke_train, hidden: smoke_hidden, workspace: smoke_noise}
  final:
    public: ds1
    hidden: svdb
    extra: noise_second_half
    options: {scored: *three, conditions: unpredictable}
    note: &three_classes Scored over N, S and V, as these records hold too few F beats.
  sealed:
    public: ds1
    hidden: svdb
    options: {scored: *three}
    note: *three_classes
  shifted:
    public: ds1
    hidden: ds2
    signal: shift
    options: {change: "kits.beats.audit.changes:shift"}
  noise_18db: &noisy
    public: ds1
    hidden: ds2
    extra: noise
    signal: noise
    options: {change: "kits.beats.audit.changes:add_noise", snr_db: 18}
  noise_6db:
    <<: *noisy
    options: {change: "kits.beats.audit.changes:add_noise", snr_db: 6}
  noise_0db:
    <<: *noisy
    options: {change: "kits.beats.audit.changes:add_noise", snr_db: 0}

published:
  - method: de Chazal 2004, linear discriminants
    score: 59.76
    source: doi:10.1109/TBME.2004.827359; its matrix, seen second-hand, under our rule
  - method: Mondéjar-Guerra 2019
    score: 67.1
    source: Its matrix, seen second-hand; counts e and j as S
  - method: Wang 2021, wavelet transform and CNN
    score: 68.76
    source: Its abstract
