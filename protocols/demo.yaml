# A first run on bundled synthetic voices. It needs no data, and measures no real privacy.
version: 1
name: demo
note: The voices are synthetic. These figures show vpbench at work, and are no measure of privacy.
data:
  train: {manifest: demo/manifest.csv, split: train}
  targets: {manifest: demo/manifest.csv, split: target}
  eval:
    synthetic:
      enrol: {manifest: demo/manifest.csv, split: enrol}
      trial: {manifest: demo/manifest.csv, split: trial}
      trials: same-gender
encoders:
  stem: {use: whisper-stats, model: openai/whisper-tiny}
anonymizers:
  mcadams: {use: mcadams}
  knn-vc: {use: knn-vc}
attackers:
  lazy: {use: lazy-informed, encoder: stem}
  semi: {use: semi-informed, encoder: stem}
utility:
  pesq: {use: pesq}
  wer: {use: wer, model: openai/whisper-tiny}
