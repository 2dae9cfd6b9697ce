# Chen et al. 2025 with small networks on libri-mini, for a CPU. docs/results/any-to-any.md explains it.
version: 1
name: any-to-any-mini
note: The generators are smaller than the published ones, and trained for minutes on 96 minutes of speech.
data:
  train: {librispeech: LibriSpeech, only: libri-mini/train.txt}
  eval:
    libri:
      enrol: {librispeech: LibriSpeech, only: libri-mini/enrol.txt}
      trial: {librispeech: LibriSpeech, only: libri-mini/trial.txt}
      trials: same-gender
    ocean:  # a part of speechocean762 that we do not ship
      optional: true
      enrol: {manifest: speechocean-mini/manifest.csv, split: enrol}
      trial: {manifest: speechocean-mini/manifest.csv, split: trial}
      trials: same-gender
encoders:
  ecapa: {use: ecapa, preset: small}
  stem: {use: whisper-stats, model: openai/whisper-tiny}
  ge2e: {use: ge2e}
anonymizers:
  mi-fgsm: {use: mi-fgsm, encoder: ecapa, domain: magnitude}
  gra: {use: gra, encoder: ecapa, domain: magnitude, steps: 4, neighbours: 2}
  v-cloak:
    use: v-cloak
    encoder: ecapa
    width: 8
    predicts: perturbation
    layer: 0
    highpass: 120
    recogniser_weight: 700
    train: {steps: 1200, batch: 4, rate: 0.003}
  batch-mean: &small
    use: batch-mean
    encoder: ecapa
    blocks: 2
    hidden: 256
    strength: 0.03
    dropout: 0
    chunk_seconds: 4
    perceptual_weight: 0.2
    train: {steps: 1200, batch: 8}
  batch-mean-ablated: {<<: *small, batch_mean_weight: 0}
  batch-mean-robust: {<<: *small, encoder: [ecapa, stem], purifiers: [quantize, noise, median]}
  batch-mean-many: {<<: *small, pseudo_speakers: 6, angular_weight: 0.3, perceptual_weight: 0.3}
attackers:
  lazy-ecapa: {use: lazy-informed, encoder: ecapa}
  lazy-stem: {use: lazy-informed, encoder: stem}
  lazy-ge2e: {use: lazy-informed, encoder: ge2e}
  quantize: {use: lazy-informed, encoder: ecapa, purify: [quantize]}
  noise: {use: lazy-informed, encoder: ecapa, purify: [noise]}
  median: {use: lazy-informed, encoder: ecapa, purify: [median]}
  resample: {use: lazy-informed, encoder: ecapa, purify: [resample]}
  mp3: {use: lazy-informed, encoder: ecapa, purify: [mp3]}
  semi-stem: {use: semi-informed, encoder: stem}
  semi-ge2e: {use: semi-informed, encoder: ge2e}
utility:
  pesq: {use: pesq}
  snr: {use: snr}
  wer: {use: wer, model: openai/whisper-tiny, datasets: [libri], padding: silence}
tables:
  white-box:
    title: White box, on libri-mini
    attacker: lazy-ecapa
    rows: systems
    columns: [{metric: deid_eer}, {metric: unlink_eer}]
    intervals: true
  black-box:
    title: Other encoders, on libri-mini
    rows: systems
    columns: [{attacker: lazy-stem}, {attacker: lazy-ge2e}]
    intervals: true
  purification:
    title: The white-box encoder after purification, on libri-mini
    rows: systems
    columns:
      - {attacker: lazy-ecapa, label: none}
      - {attacker: quantize}
      - {attacker: noise}
      - {attacker: median}
      - {attacker: resample}
      - {attacker: mp3}
      - {attacker: [quantize, noise, median, resample, mp3], label: mean}
  out-of-domain:
    title: Out of domain, on speechocean-mini
    dataset: ocean
    rows: systems
    columns: [{attacker: lazy-ecapa}, {attacker: lazy-ge2e}, {attacker: semi-ge2e}, {metric: pesq_raw}]
  utility:
    title: Quality and intelligibility, on libri-mini
    rows: systems
    columns: [{metric: pesq_raw}, {metric: pesq_wb}, {metric: snr}, {metric: wer}]
    intervals: true
  trained:
    title: Attackers trained on each system's output, on libri-mini
    rows: systems
    columns: [{attacker: semi-stem}, {attacker: semi-ge2e}]
    intervals: true
