# Written by `ecg-edgebench generate`: the recommended settings for `sforge run --experiment`.
# Every score tells the agent something about the hidden labels, hence the cap. Timed
# evaluations are off, as they would compete for the best score outside the cap.
defaults:
  timeout: 43200
  submission_cooldown: 120
  disable_auto_eval: true
  internet: false
  work_cpu_limit: 4
tasks:
  fed_ecg_multisite:
    max_submissions: 20
  mitbih_interpatient_arrhythmia:
    max_submissions: 20
