format: 1
id: ecg_compression
name: ECG compression at a fixed distortion
version: 2.0.0
description: >-
  Compress Holter, resting and live ECG recordings as far as possible, without loss and within two bounds on the
  error, also from recorders that the codec has never seen.
adapter: public.adapter:Adapter
score: {metric: ratio, log: true, least_gain: 0.1, worst: 1, best: 100}

limits:
  seconds: 1800
  memory_mib: 6144  # each worker has half
  cpus: 2

protocol:
  kinds:
    holter: {of: holter, leads: 2, seconds: 180}
    resting: {of: resting, leads: 12, seconds: 10}
    live: {of: holter, leads: 2, seconds: 60, block_seconds: 1}
  levels:  # in microvolts
    lossless: {rms: 0, peak: 0}
    10uV: {rms: 10, peak: 100}
    20uV: {rms: 20, peak: 100}
  sizes:  # of a group, with a recording's mean samples, for score.py's estimate of time; a test checks them
    feedback:
      holter: {recordings: 33, samples: 116400}
      resting: {recordings: 20, samples: 60000}
      live: {recordings: 33, samples: 38800}
    final:
      holter: {recordings: 72, samples: 66000}
      resting: {recordings: 60, samples: 60000}
      live: {recordings: 72, samples: 22000}
  final_seconds: &final_seconds 8500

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
    citation: Greenwald, PhD thesis, Harvard-MIT HST, 1990
    note: 37 of its 78 headers give no gain. The others' 5 microvolts a unit are assumed for them.
  qtdb:
    title: QT Database
    path: qtdb/1.0.0
    url: https://physionet.org/files/qtdb/1.0.0/
    doi: 10.13026/C24K53
    licence: ODC-By-1.0
    citation: Laguna et al., Computers in Cardiology 24:673-676, 1997
    note: >-
      The headers of sel30 to sel52 were seen only with renamed leads, so only the digest of those records'
      samples is pinned.
  ptbxl:
    title: PTB-XL, a large publicly available electrocardiography dataset
    path: ptb-xl/1.0.1
    url: https://physionet.org/files/ptb-xl/1.0.1/
    doi: 10.13026/x4td-x982
    licence: CC-BY-4.0
    citation: &physionet For PhysioNet, Goldberger et al., Circulation 101(23):e215-e220, 2000
    note: &by_content Its files differ between releases, so only the digest of each record's samples is pinned.
  shaoxing:
    title: A large scale 12-lead electrocardiogram database for arrhythmia study (Shaoxing and Ningbo)
    path: ecg-arrhythmia/1.0.0
    url: https://physionet.org/files/ecg-arrhythmia/1.0.0/
    doi: 10.13026/wgex-er52
    licence: CC-BY-4.0
    citation: *physionet
    note: *by_content
  georgia:
    title: Georgia 12-lead ECG Challenge Database, in the PhysioNet/CinC Challenge 2020
    path: challenge-2020/1.0.2
    url: https://physionet.org/files/challenge-2020/1.0.2/
    doi: 10.13026/dvyd-kd57
    licence: CC-BY-4.0
    citation: *physionet
    note: *by_content
  cpsc:
    title: China Physiological Signal Challenge 2018, in the PhysioNet/CinC Challenge 2020
    path: challenge-2020/1.0.2
    url: https://physionet.org/files/challenge-2020/1.0.2/
    doi: 10.13026/dvyd-kd57
    licence: CC-BY-4.0
    citation: *physionet
    note: *by_content
  ludb:
    title: Lobachevsky University Electrocardiography Database
    path: ludb/1.0.1
    url: https://physionet.org/files/ludb/1.0.1/
    doi: 10.13026/eegm-h675
    licence: ODC-By-1.0
    citation: Kalyakulina et al., IEEE Access 8:186181-186190, 2020
    note: Its headers give each lead a gain of its own. The unit of 1 microvolt is inferred.

# The resting patients follow Fed-ECG's pilot: the public ones train there, and the others are hidden or unused.
parts:
  public: &known
    builder: public.data:recorded
    sources: [mitdb, qtdb, ptbxl, shaoxing]
    records: splits/public.csv
    options:
      microvolts: {mitdb: 5, ptbxl: 1, shaoxing: 1}  # in one unit; for the others, the header says
      by_content: [qtdb, ptbxl, shaoxing]
  feedback: {<<: *known, records: splits/feedback.csv}
  other_recorders:
    builder: public.data:recorded
    sources: [svdb, qtdb, cpsc, georgia, ludb]
    records: splits/final.csv
    options:
      microvolts: {svdb: 5, cpsc: 1, georgia: 1, ludb: 1}
      by_content: [cpsc, georgia]
  smoke_public:
    builder: public.data:synthetic
    records: [holter_a, holter_b, holter_g, a1, a2, a3, a4, a7, a9, a13, a18]
  smoke_hidden:
    builder: public.data:synthetic
    records: [holter_x, holter_y, x1, x2, x3, x4, x5, x6, x7, x8, x9]

same_subject:
  - records: [mitdb/201, mitdb/202]
    known_flaw: MIT-BIH's published split puts them on opposite sides; it is kept so that no task hands out DS2.

cohorts:
  official: {public: public, hidden: feedback}
  smoke: {public: smoke_public, hidden: smoke_hidden}
  final: {public: public, hidden: other_recorders, limits: {seconds: *final_seconds}}
