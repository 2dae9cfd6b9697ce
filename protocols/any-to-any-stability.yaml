# How much batch-mean's white-box figures owe to the training's seed and to the speech's length.
version: 1
name: any-to-any-stability
extends: any-to-any-mini
data:
  eval:
    ocean: null
    4s: &cut
      enrol: {librispeech: LibriSpeech, only: libri-mini/enrol.txt}
      trial: {librispeech: LibriSpeech, only: libri-mini/trial.txt}
      trials: same-gender
      trial_seconds: 4
    2s: {<<: *cut, trial_seconds: 2}
    1s: {<<: *cut, trial_seconds: 1}
encoders: {stem: null, ge2e: null}
anonymizers:
  gra: null
  batch-mean: {seed: {sweep: [0, 1, 2]}}
  batch-mean-ablated: {seed: {sweep: [0, 1, 2]}}
  batch-mean-robust: null
  batch-mean-many: null
attackers:
  lazy-stem: null
  lazy-ge2e: null
  quantize: null
  noise: null
  median: null
  resample: null
  mp3: null
  semi-stem: null
  semi-ge2e: null
utility:
  pesq: {datasets: [libri]}
  snr: null
  mos: {use: mos, datasets: [libri]}  # needs the extra `mos`
  wer: null
tables:
  black-box: null
  purification: null
  out-of-domain: null
  utility: null
  trained: null
  lengths:
    title: White box, by the length of the trial speech
    attacker: lazy-ecapa
    rows: systems
    columns:
      - {dataset: libri, label: whole}
      - {dataset: 4s, label: 4 s}
      - {dataset: 2s, label: 2 s}
      - {dataset: 1s, label: 1 s}
  ablation:
    title: With the batch-mean term less without it, paired over the speakers
    attacker: lazy-ecapa
    intervals: true
    rows:
      - {system: batch-mean seed=0, minus: {system: batch-mean-ablated seed=0}, label: seed 0}
      - {system: batch-mean seed=1, minus: {system: batch-mean-ablated seed=1}, label: seed 1}
      - {system: batch-mean seed=2, minus: {system: batch-mean-ablated seed=2}, label: seed 2}
    columns: [{metric: deid_eer}, {metric: unlink_eer}]
