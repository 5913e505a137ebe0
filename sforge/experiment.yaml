# Written by `ecg-edgebench generate`: EdgeBench's own settings, for `sforge run --experiment`.
# Probing the feedback score does not raise the final score, so submissions need no cap.
defaults:
  timeout: 43200
  eval_interval: 1800
  submission_cooldown: 120
  work_cpu_limit: 4
  judge_cpu_limit: 4
  work_mem_limit: 16g
  judge_mem_limit: 8g
  internet: false
tasks:
  ecg_compression: {}
  fed_ecg_multisite: {}
  mitbih_interpatient_arrhythmia: {}
