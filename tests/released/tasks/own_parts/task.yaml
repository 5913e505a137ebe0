format: 1
id: own_parts
name: Fast or slow
version: 1.0.0
description: Say whether a made-up heart is fast.
adapter: public.adapter:Adapter
limits: {seconds: 6e1}
sources:
  rates: {title: Made-up rates, path: rates/1, url: "https://example.invalid/", doi: 10.1/x, licence: CC0-1.0}
parts:
  train: {builder: "public.data:build", sources: [rates], records: [a, b]}
  hidden: {builder: "public.data:build", sources: [rates], records: [c, d, e, f]}
  sealed: {builder: "public.data:build", sources: [rates], records: [g, h, i, j]}
  smoke_train: {builder: "public.data:build", records: [k, l]}
  smoke_hidden: {builder: "public.data:build", records: [m, n, o]}
cohorts:
  official: {public: train, hidden: hidden}
  sealed: {public: train, hidden: sealed}
  smoke: {public: smoke_train, hidden: smoke_hidden}
max_submissions: 30
