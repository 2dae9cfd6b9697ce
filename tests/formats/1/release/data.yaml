version: 1
data:
  train: {manifest: demo/manifest.csv, split: train, first: 2}
  targets: {manifest: demo/manifest.csv, split: target, first: 1}
  eval:
    few:
      enrol: {manifest: demo/manifest.csv, split: enrol, first: 1}
      trial: {manifest: demo/manifest.csv, split: trial, first: 1}
