format: 1
id: own_pins
name: Weight from a made-up signal
version: 1.0.0
description: A task on the kit whose protocol has keys of its own, which its builder and instructions read.
kits: [recordings]
adapter: kits.recordings.adapter:Adapter
score: {metric: rmse, unit: kg, worst: 30}
protocol:
  kind: regression
  targets: [weight]
  table: {file: t.csv, name: record, subject: case}
  lead: I
  hospital: a made-up clinic
  target: the patient's weight
sources:
  clinic: {title: Made up, path: clinic/1, url: "https://example.invalid/", doi: 10.1/x, licence: CC0-1.0}
parts:
  train: &real {builder: "public.data:recorded", sources: [clinic], options: {share: [0, 0.4]}}
  hidden: {<<: *real, options: {share: [0.4, 0.7]}}
  sealed: {<<: *real, options: {share: [0.7, 1]}}
  smoke_train: {builder: "kits.recordings.data:synthetic", options: {subjects: 6}}
  smoke_hidden: {builder: "kits.recordings.data:synthetic", options: {subjects: 4}}
cohorts:
  official: {public: train, hidden: hidden}
  sealed: {public: train, hidden: sealed}
  smoke: {public: smoke_train, hidden: smoke_hidden}
