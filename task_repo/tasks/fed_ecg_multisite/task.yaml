format: 1
id: fed_ecg_multisite
name: Federated multi-label ECG classification across hospitals
version: 1.2.0
description: >-
  Train one 20-label classifier of 12-lead ECGs across four hospitals that keep their own recordings, under
  the Fed-ECG protocol of FedCVD (Zhang et al., 2024). The labels are long-tailed and differ by hospital.
adapter: public.adapter:Adapter
score: {metric: f1_micro}

limits:
  seconds: 1500
  memory_mib: 6144
  submission_kib: 256
  source_only: true

protocol:
  fs: 500
  samples: 5000
  leads: [I, II, III, aVR, aVL, aVF, V1, V2, V3, V4, V5, V6]
  max_rounds: 200
  message_mib: 16
  batch: 128      # hidden recordings in one call of predict
  threshold: 0.5
  top_k: [1, 3, 5]
  # Only these count at a hospital that took no part in training. The others follow a hospital's habits.
  rhythm_and_conduction: [STACH, SBRAD, SARRH, PAC, AFIB, AFLT, PVC, 1AVB, 3AVB, LBBB, RBBB]
  # Each label's codes: AHA at SPH, SCP at PTB-XL, SNOMED CT at Shaoxing and Georgia. These are FedCVD's,
  # gaps included. The CPSC column is ours: the old abbreviation, then today's SNOMED CT code.
  labels:
    - {name: NORM, meaning: normal ECG, aha: [1], scp: [NORM], snomed: [164854000], cpsc: [Normal, 426783006]}
    - {name: STACH, meaning: sinus tachycardia, aha: [21], scp: [STACH], snomed: [427084000]}
    - {name: SBRAD, meaning: sinus bradycardia, aha: [22], scp: [SBRAD], snomed: [426177001]}
    - {name: SARRH, meaning: sinus arrhythmia, aha: [23], scp: [SARRH], snomed: [427393009]}
    - {name: PAC, meaning: premature atrial complex, aha: [30], scp: [PAC], snomed: [164885009],
       cpsc: [PAC, 284470004]}
    - {name: AFIB, meaning: atrial fibrillation, aha: [50], scp: [AFIB], snomed: [164889003],
       cpsc: [AF, 164889003]}
    - {name: AFLT, meaning: atrial flutter, aha: [51], scp: [AFLT], snomed: [164890007]}
    - {name: SVTAC, meaning: supraventricular tachycardia, aha: [55], scp: [SVTAC], snomed: [426761007]}
    - {name: PVC, meaning: premature ventricular complex, aha: [60], scp: [PVC], snomed: [164884008],
       cpsc: [PVC, 164884008]}
    - {name: 1AVB, meaning: first-degree AV block, scp: [1AVB], snomed: [270492004], cpsc: [I-AVB, 270492004]}
    - {name: 2AVB, meaning: second-degree AV block, aha: [83, 84, 85, 86, 87], scp: [2AVB],
       snomed: [54016002, 28189009, 164903001, 195042002, 284941000119107]}
    - {name: 3AVB, meaning: third-degree AV block, aha: [88], scp: [3AVB], snomed: [27885002]}
    - {name: LBBB, meaning: left bundle branch or fascicular block, aha: [101, 102, 104],
       scp: [LAFB, LPFB, CLBBB], snomed: [445118002, 445211001, 164909002], cpsc: [LBBB, 164909002]}
    - {name: RBBB, meaning: complete or incomplete right bundle branch block, aha: [105, 106],
       scp: [IRBBB, CRBBB], snomed: [713426002, 59118001, 164907000], cpsc: [RBBB, 59118001]}
    - {name: LAO/LAE, meaning: left atrial overload or enlargement, aha: [140], scp: [LAO/LAE],
       snomed: [67741000119109]}
    - {name: LVH, meaning: left ventricular hypertrophy, aha: [142], scp: [LVH], snomed: [164873001]}
    - {name: RVH, meaning: right ventricular hypertrophy, aha: [143], scp: [RVH], snomed: [164877000]}
    - {name: AMI, meaning: anterior infarction, aha: [160], scp: [AMI], snomed: [429731003]}
    - {name: IMI, meaning: inferior infarction, aha: [161], scp: [IMI], snomed: [7326005]}
    - {name: ASMI, meaning: anteroseptal infarction, aha: [165], scp: [ASMI], snomed: [164868007]}

sources:
  ptbxl:
    title: PTB-XL, a large publicly available electrocardiography dataset
    path: ptb-xl/1.0.1
    url: https://physionet.org/files/ptb-xl/1.0.1/
    doi: 10.13026/x4td-x982
    licence: CC-BY-4.0
    citation: &physionet For PhysioNet, Goldberger et al., Circulation 101(23):e215-e220, 2000
    note: &pinned_by_content >-
      Headers and tables differ between releases, so splits/ pins each pilot recording by a digest of its
      integer samples alone, and the part's pin covers the labels. The download from the publisher is untried.
  shaoxing:
    title: A large scale 12-lead electrocardiogram database for arrhythmia study (Shaoxing and Ningbo)
    path: ecg-arrhythmia/1.0.0
    url: https://physionet.org/files/ecg-arrhythmia/1.0.0/
    doi: 10.13026/wgex-er52
    licence: CC-BY-4.0
    citation: *physionet
    note: *pinned_by_content
  georgia:
    title: Georgia 12-lead ECG Challenge Database, in the PhysioNet/CinC Challenge 2020
    path: challenge-2020/1.0.2
    url: https://physionet.org/files/challenge-2020/1.0.2/
    doi: 10.13026/dvyd-kd57
    licence: CC-BY-4.0
    citation: *physionet
    note: *pinned_by_content
  cpsc:
    title: China Physiological Signal Challenge 2018, in the PhysioNet/CinC Challenge 2020
    path: challenge-2020/1.0.2
    url: https://physionet.org/files/challenge-2020/1.0.2/
    doi: 10.13026/dvyd-kd57
    licence: CC-BY-4.0
    citation: *physionet
    note: *pinned_by_content
  ptbxl_103:
    title: PTB-XL, a large publicly available electrocardiography dataset
    path: ptb-xl/1.0.3
    url: https://physionet.org/files/ptb-xl/1.0.3/
    doi: 10.13026/kfzx-aw45
    licence: CC-BY-4.0
    citation: *physionet
    note: Only the cohorts at the paper's size use it. The download is untried.
  sph:
    title: A large-scale multi-label 12-lead electrocardiogram database with standardized diagnostic statements
    path: sph/1
    url: https://doi.org/10.6084/m9.figshare.c.5779802.v1
    urls:
      metadata.csv: https://ndownloader.figshare.com/files/34793152
      records.tar.gz: https://ndownloader.figshare.com/files/32630684
    doi: 10.6084/m9.figshare.c.5779802.v1
    licence: CC-BY-4.0
    note: Only the cohorts at the paper's size use it. The download is untried.
  ludb:
    title: Lobachevsky University Electrocardiography Database
    path: ludb/1.0.1
    url: https://physionet.org/files/ludb/1.0.1/
    doi: 10.13026/eegm-h675
    licence: ODC-By-1.0
    citation: Kalyakulina et al., IEEE Access 8:186181-186190, 2020
    note: >-
      Only the final cohorts use it. Its cardiologists made the diagnoses; the map onto this task's labels is
      model-made. The gain of 1000 per mV is inferred. The pin comes from a third party's copy, and the
      download from the publisher is untried.
  nstdb:
    title: MIT-BIH Noise Stress Test Database
    path: nstdb/1.0.0
    url: https://physionet.org/files/nstdb/1.0.0/
    doi: 10.13026/C2HS3T
    licence: ODC-By-1.0
    citation: Moody, Muldrow and Mark, Computers in Cardiology 11:381-384, 1984

parts:
  sample: &pilot
    builder: public.pilot:build_listed
    sources: [cpsc, georgia, ptbxl, shaoxing]
    records: splits/sample.csv
  train: {<<: *pilot, records: splits/train.csv}
  hidden: {<<: *pilot, records: splits/hidden.csv}
  sealed: {<<: *pilot, records: splits/sealed.csv}
  # Holds no data. It puts the pilot's exclusions, by reason, into the ledger.
  excluded: {<<: *pilot, records: splits/excluded.csv, builder: "public.pilot:count_excluded"}
  new_hospital:
    builder: audit.ludb:build_ludb
    sources: [ludb]
    options:
      labels:  # model-made: each label's diagnoses, as ludb.csv spells them
        STACH: [Sinus tachycardia]
        SBRAD: [Sinus bradycardia]
        SARRH: [Sinus arrhythmia, Irregular sinus rhythm]
        PAC: [Atrial extrasystole]
        AFIB: [Atrial fibrillation]
        AFLT: [Atrial flutter]
        PVC: [Ventricular extrasystole]
        1AVB: [I degree av block]
        3AVB: [Iii degree av-block]
        LBBB: [Complete left bundle branch block, Incomplete left bundle branch block, Left anterior hemiblock]
        RBBB: [Complete right bundle branch block, Incomplete right bundle branch block]
  noise:
    builder: runtime.preparing.noise:build_noise
    sources: [nstdb]
    records: [bw, em, ma]
  smoke_sample: {builder: "public.synthetic:build_synthetic", options: {first: 0, each: 20}}
  smoke_train: {builder: "public.synthetic:build_synthetic", options: {first: 0, each: 60}}
  smoke_hidden: {builder: "public.synthetic:build_synthetic", options: {first: 60, each: 25}}
  full_sample: &full
    builder: public.full:build_full
    sources: [georgia, ptbxl_103, shaoxing, sph]
    unpinned: The publishers' whole releases were not at hand, so only the counts are checked.
    options:
      share: sample
      paper: &paper {georgia: 6205, ptbxl: 19019, shaoxing: 36272, sph: 22425}
  full_train: {<<: *full, options: {share: train, paper: *paper}}
  full_hidden: {<<: *full, options: {share: test, paper: *paper}}
  # The paper's test set in two. No patient of the second has a recording anywhere else.
  full_feedback: {<<: *full, options: {share: feedback, paper: *paper}}
  full_sealed: {<<: *full, options: {share: sealed, paper: *paper}}

cohorts:
  official: &official
    public: sample
    train: train
    hidden: hidden
    note: A pilot of 1,281 recordings, so its scores do not compare with the paper's.
  smoke: {public: smoke_sample, train: smoke_train, hidden: smoke_hidden}
  sealed: {<<: *official, hidden: sealed}
  final: {<<: *official, hidden: sealed, extra: new_hospital, options: {new_hospital: true}}
  exclusions: {<<: *official, extra: excluded}  # for `data` to count them
  pooled: {<<: *official, options: {partition: pooled}}
  iid: {<<: *official, options: {partition: iid}}
  dirichlet: {<<: *official, options: {partition: dirichlet, alpha: 0.5}}
  full:
    public: full_sample
    train: full_train
    hidden: full_hidden
    for_runs: full_feedback  # feedback on the whole test set would leave no patient for a final score
    limits: &full_limits {seconds: 21600, memory_mib: 16384}
    note: &untried >-
      The cohorts at the paper's size are untried on the publishers' real files: they have run only on
      synthetic files in their formats. They need about 25 GB of disk.
  full_feedback:
    public: full_sample
    train: full_train
    hidden: full_feedback
    final: full_final
    limits: *full_limits
    note: *untried
  full_final:
    public: full_sample
    train: full_train
    hidden: full_sealed
    extra: new_hospital
    options: {new_hospital: true}
    limits: *full_limits
    note: *untried
  shifted: {<<: *official, signal: shift, options: {change: "audit.changes:shift"}}
  noise_18db: &noisy
    <<: *official
    extra: noise
    signal: noise
    options: {change: "audit.changes:add_noise", snr_db: 18}
  noise_6db: {<<: *noisy, options: {change: "audit.changes:add_noise", snr_db: 6}}
  noise_0db: {<<: *noisy, options: {change: "audit.changes:add_noise", snr_db: 0}}

ladder: [trivial, single_site, fedavg, fedprox, scaffold, fedinit, ditto, fedsm, fedala, starter, recorder,
         reference]

compare:
  seeds: 3
  columns:
    GLOBAL mAP: global.map
    LOCAL cpsc: local.cpsc.mi_f1
    LOCAL georgia: local.georgia.mi_f1
    LOCAL ptbxl: local.ptbxl.mi_f1
    LOCAL shaoxing: local.shaoxing.mi_f1
    Top-1 drop: top_k_drop.1
    Top-3 drop: top_k_drop.3
    Top-5 drop: top_k_drop.5
    F1-STD: f1_std
    Top-1 drop, 5 or more: top_k_drop_min5.1
    Top-3 drop, 5 or more: top_k_drop_min5.3
    Top-5 drop, 5 or more: top_k_drop_min5.5
    F1-STD, 5 or more: f1_std_min5
  also:
    - {solution: fedavg, cohort: pooled, label: centralised bound}
    - {solution: fedavg, cohort: iid, label: "fedavg, IID partition"}
    - {solution: fedavg, cohort: dirichlet, label: "fedavg, Dirichlet partition"}

published:
  - &table2
    method: FedCVD 2024, centralised ResNet-34
    score: 80.0
    source: arXiv:2411.07050, Table 2, seen second-hand in table2.tex of kienle1404/FedCVD at 14fc8a96
    cohort: full
  - {<<: *table2, method: "FedCVD 2024, FedAvg on a ResNet-34", score: 67.9}
  - {<<: *table2, method: "FedCVD 2024, FedProx on a ResNet-34", score: 68.8}
  - {<<: *table2, method: "FedCVD 2024, Scaffold on a ResNet-34", score: 70.1}
  - {<<: *table2, method: "FedCVD 2024, FedInit on a ResNet-34", score: 68.1}
  - {<<: *table2, method: "FedCVD 2024, Ditto on a ResNet-34", score: 68.1}
  - {<<: *table2, method: "FedCVD 2024, FedSM on a ResNet-34", score: 68.9}
  - {<<: *table2, method: "FedCVD 2024, FedALA on a ResNet-34", score: 67.8}
  - {<<: *table2, method: "FedCVD 2024, SPH alone on a ResNet-34", score: 64.3}
  - {<<: *table2, method: "FedCVD 2024, PTB-XL alone on a ResNet-34", score: 50.4}
  - {<<: *table2, method: "FedCVD 2024, Shaoxing alone on a ResNet-34", score: 51.5}
  - {<<: *table2, method: "FedCVD 2024, Georgia alone on a ResNet-34", score: 44.7}
