# yaml-language-server: $schema=task.schema.json
format: 1
id: svdb_beats
name: Supraventricular beat classification
version: 1.0.0
description: Label the beats of half-hour Holter recordings that are rich in supraventricular ectopy.
kits: [beats]
adapter: kits.beats.adapter:Adapter
limits: {seconds: 600, memory_mib: 4096}

protocol:
  fs: 360            # records at another rate are resampled
  first_lead: ECG1
  window: [90, 162]
  classes: {N: [N, L, R, e, j], S: [A, a, J, S], V: [V, E], Q: [F, /, f, Q]}
  scored: [N, S, V]

sources:
  svdb:
    title: MIT-BIH Supraventricular Arrhythmia Database
    path: svdb/1.0.0
    url: https://physionet.org/files/svdb/1.0.0/
    doi: 10.13026/C2V30W
    licence: ODC-By-1.0

parts:
  train: &real
    builder: public.data:recorded
    sources: [svdb]
    records: [800, 803, 806, 809, 812, 822, 825, 828, 841, 844, 847, 850, 853,
              856, 859, 862, 865, 868, 871, 874, 877, 880, 883, 886, 889, 892]
  hidden:
    <<: *real
    records: [801, 804, 807, 810, 820, 823, 826, 829, 842, 845, 848, 851, 854,
              857, 860, 863, 866, 869, 872, 875, 878, 881, 884, 887, 890, 893]
  sealed:
    <<: *real
    records: [802, 805, 808, 811, 821, 824, 827, 840, 843, 846, 849, 852, 855,
              858, 861, 864, 867, 870, 873, 876, 879, 882, 885, 888, 891, 894]
  smoke_train: {builder: "public.data:synthetic", records: [a1, a2, a3, a4, a5, a6]}
  smoke_hidden: {builder: "public.data:synthetic", records: [b1, b2, b3, b4]}

cohorts:
  official: {public: train, hidden: hidden}
  sealed: {public: train, hidden: sealed}
  smoke: {public: smoke_train, hidden: smoke_hidden}
