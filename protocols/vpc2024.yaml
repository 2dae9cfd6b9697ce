# The VoicePrivacy Challenge 2024, for a GPU. Pass the challenge's data folder as --data. Untested.
# docs/start/challenge.md says where it differs from the challenge's scripts.
version: 1
name: vpc2024
note: The recogniser is not the challenge's, and there is no emotion score.
data:
  train: {kaldi: train-clean-360}
  eval:
    libri_dev:
      enrol: {kaldi: libri_dev_enrolls}
      trial: {kaldi: [libri_dev_trials_f, libri_dev_trials_m]}
    libri_test:
      enrol: {kaldi: libri_test_enrolls}
      trial: {kaldi: [libri_test_trials_f, libri_test_trials_m]}
encoders:
  ecapa: {use: ecapa, preset: vpc2024, train: {rate: 0.01, half_cycle: 65000}}
anonymizers:
  mcadams: {use: mcadams}
attackers:
  asv-eval: {use: lazy-informed, encoder: ecapa}
  asv-eval-anon: {use: semi-informed, encoder: ecapa, snorm: 0}
utility:
  wer: {use: ctc-wer, model: facebook/wav2vec2-large-960h-lv60-self}
ranking: {group: mean}
challenge_summary: {original: asv-eval, anonymized: asv-eval-anon}
