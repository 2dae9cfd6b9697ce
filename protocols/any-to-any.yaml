# Chen et al. 2025 at full size, for a GPU: VoxCeleb, LibriSpeech and AIShell. Untested.
# docs/results/any-to-any.md shows what --data must hold.
version: 1
name: any-to-any
data:
  fit: {folder: voxceleb1/dev/wav}
  train: {librispeech: LibriSpeech, split: train-clean-100}
  eval:
    vox1-o:
      enrol: {folder: voxceleb1/test/wav}
      trial: {folder: voxceleb1/test/wav}
      trials: voxceleb1/veri_test2.txt
    libri:
      enrol: {librispeech: LibriSpeech, split: test-clean, first: 10}
      trial: {librispeech: LibriSpeech, split: test-clean, skip: 10}
    aishell:
      enrol: {folder: data_aishell/wav/test, first: 10}
      trial:
        folder: data_aishell/wav/test
        transcripts: data_aishell/transcript/aishell_transcript_v0.8.txt
        skip: 10
encoders:
  ecapa: {use: speechbrain, model: speechbrain/spkrec-ecapa-voxceleb}
  resnet: {use: speechbrain, model: speechbrain/spkrec-resnet-voxceleb}
  xvector: {use: speechbrain, model: speechbrain/spkrec-xvect-voxceleb}
  ge2e: {use: ge2e}
  tuned: {use: speechbrain, model: speechbrain/spkrec-ecapa-voxceleb, train: {}}
  scratch: {use: ecapa, preset: vpc2024}
anonymizers:
  mi-fgsm: {use: mi-fgsm, encoder: ecapa, domain: magnitude}
  gra: {use: gra, encoder: ecapa, domain: magnitude}
  v-cloak: {use: v-cloak, encoder: ecapa}
  batch-mean: {use: batch-mean, encoder: ecapa}
  batch-mean-ablated: {use: batch-mean, encoder: ecapa, batch_mean_weight: 0}
attackers:
  lazy-ecapa: {use: lazy-informed, encoder: ecapa}
  lazy-resnet: {use: lazy-informed, encoder: resnet}
  lazy-xvector: {use: lazy-informed, encoder: xvector}
  lazy-ge2e: {use: lazy-informed, encoder: ge2e}
  quantize: {use: lazy-informed, encoder: ecapa, purify: [quantize]}
  noise: {use: lazy-informed, encoder: ecapa, purify: [noise]}
  median: {use: lazy-informed, encoder: ecapa, purify: [median]}
  average: {use: lazy-informed, encoder: ecapa, purify: [average]}
  resample: {use: lazy-informed, encoder: ecapa, purify: [resample]}
  lowpass: {use: lazy-informed, encoder: ecapa, purify: [lowpass]}
  bandpass: {use: lazy-informed, encoder: ecapa, purify: [bandpass]}
  mp3: {use: lazy-informed, encoder: ecapa, purify: [mp3]}
  aac: {use: lazy-informed, encoder: ecapa, purify: [aac]}
  semi-tuned: {use: semi-informed, encoder: tuned}
  semi-scratch: {use: semi-informed, encoder: scratch}
utility:
  pesq: {use: pesq}
  snr: {use: snr}
  wer: {use: wer, model: large-v3, datasets: [libri, vox1-o]}
  cer: {use: wer, model: large-v3, language: zh, datasets: [aishell]}
tables:
  white-box:
    title: White box, on VoxCeleb1-O
    attacker: lazy-ecapa
    rows: systems
    columns: [{metric: deid_eer}, {metric: unlink_eer}]
    intervals: true
  black-box:
    title: Black-box encoders, on VoxCeleb1-O
    rows: [{attacker: lazy-resnet}, {attacker: lazy-xvector}, {attacker: lazy-ge2e}]
  purification:
    title: The white-box encoder after purification, on VoxCeleb1-O
    rows:
      - {attacker: lazy-ecapa, label: none}
      - {attacker: quantize}
      - {attacker: noise}
      - {attacker: median}
      - {attacker: average}
      - {attacker: resample}
      - {attacker: lowpass}
      - {attacker: bandpass}
      - {attacker: mp3}
      - {attacker: aac}
      - attacker: [quantize, noise, median, average, resample, lowpass, bandpass, mp3, aac]
        label: mean
  out-of-domain:
    title: Out of domain
    attacker: lazy-ecapa
    rows: [{dataset: libri}, {dataset: aishell}]
  utility:
    title: Quality and intelligibility
    rows:
      - {dataset: vox1-o, metric: pesq_raw}
      - {dataset: vox1-o, metric: pesq_wb}
      - {dataset: vox1-o, metric: snr}
      - {dataset: libri, metric: wer}
      - {dataset: aishell, metric: cer}
  trained:
    title: Attackers trained on each system's output, on VoxCeleb1-O
    rows: [{attacker: semi-tuned}, {attacker: semi-scratch}]
