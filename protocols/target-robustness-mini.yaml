# Franzreb et al. 2026 on libri-mini, for a CPU. docs/results/target-robustness.md explains it.
version: 1
name: target-robustness-mini
note: The converters are variants with WORLD, and the attackers train small heads on frozen features of 96 minutes.
data:
  train: {librispeech: LibriSpeech, only: libri-mini/train.txt}
  targets: {librispeech: LibriSpeech, only: libri-mini/target.txt}
  eval:
    libri:
      enrol: {librispeech: LibriSpeech, only: libri-mini/enrol.txt}
      trial: {librispeech: LibriSpeech, only: libri-mini/trial.txt}
      trials: same-gender
encoders:
  whisper: {use: whisper-stats, model: openai/whisper-tiny, layer: 2}
anonymizers:
  private-knn-vc: &private-7-8 {use: private-knn-vc, duration_weight: 0.7, clusters: 8}
  private-knn-vc-s: {<<: *private-7-8, targets: same-gender}
  private-knn-vc-3-16: &private-3-16 {use: private-knn-vc, duration_weight: 0.3, clusters: 16}
  private-knn-vc-3-16-s: {<<: *private-3-16, targets: same-gender}
  asr-bn: {use: asr-bn}
  asr-bn-s: {use: asr-bn, targets: same-gender}
  knn-vc: {use: knn-vc}
  knn-vc-s: {use: knn-vc, targets: same-gender}
attackers:
  lazy: {use: lazy-informed, encoder: whisper}
  semi: {use: semi-informed, encoder: whisper}
  target-classifier: {use: target-classifier, encoder: whisper, repeats: 3}
  grl: {use: grl, encoder: whisper, repeats: 3}
  grl-from-1: {use: grl, encoder: whisper, repeats: 3, start_epoch: 1}
  grl-from-7: {use: grl, encoder: whisper, repeats: 3, start_epoch: 7}
  grl-from-19: {use: grl, encoder: whisper, repeats: 3, start_epoch: 19}
tables:
  study:
    title: Without and with gradient reversal
    intervals: true
    rows: &converters
      - {system: private-knn-vc, label: private kNN-VC (7-8) r}
      - {system: private-knn-vc-s, label: private kNN-VC (7-8) s}
      - {system: private-knn-vc-3-16, label: private kNN-VC (3-16) r}
      - {system: private-knn-vc-3-16-s, label: private kNN-VC (3-16) s}
      - {system: asr-bn, label: ASR-BN r}
      - {system: asr-bn-s, label: ASR-BN s}
      - {system: knn-vc, label: kNN-VC r}
      - {system: knn-vc-s, label: kNN-VC s}
    note: &legend "r: random targets; s: same-gender targets. EER: unlinkability. Means of three seeds."
    columns:
      - {attacker: target-classifier, metric: unlink_eer, label: EER}
      - {attacker: grl, metric: unlink_eer, label: EER with GRL}
      - {attacker: target-classifier, metric: source_ver, label: Source VER}
      - {attacker: grl, metric: source_ver, label: Source VER with GRL}
      - {attacker: target-classifier, metric: target_ver, label: Target VER}
      - {attacker: grl, metric: target_ver, label: Target VER with GRL}
      - {attacker: grl, metric: target_ver_chance, label: Chance}
  findings:
    title: The three findings
    intervals: true
    rows: *converters
    note: *legend
    columns:
      - attacker: target-classifier
        metric: target_skill
        minus: {metric: source_skill}
        label: Target less source skill
      - {attacker: grl, metric: target_skill, label: Target skill with GRL}
      - {attacker: target-classifier, metric: target_probe_skill, label: Probe skill}
      - {attacker: grl, metric: target_probe_skill, label: Probe skill with GRL}
      - attacker: grl
        metric: unlink_eer
        minus: {attacker: target-classifier}
        label: Change of EER by GRL
  start-epoch:
    title: Private kNN-VC (7-8) with same-gender targets, by the first epoch with reversal
    intervals: true
    system: private-knn-vc-s
    rows:
      - {attacker: grl-from-1, label: 1 of 20}
      - {attacker: grl-from-7, label: 7 of 20}
      - {attacker: grl, label: 13 of 20}
      - {attacker: grl-from-19, label: 19 of 20}
      - {attacker: target-classifier, label: never}
    columns:
      - {metric: unlink_eer, label: EER}
      - {metric: source_ver, label: Source VER}
      - {metric: target_ver, label: Target VER}
      - {metric: target_probe_ver, label: Probe VER}
