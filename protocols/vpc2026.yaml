# Track 1 of the VoicePrivacy Challenge 2026, for a GPU. Pass the challenge's folder as --data.
# It has never run with the real data or weights. docs/start/challenge.md says what was checked.
version: 1
name: vpc2026
data:
  train: {kaldi: train-clean-360}
  eval:
    libri_dev:
      enrol: {kaldi: libri_dev_enrolls}
      trial: {kaldi: libri_dev_trials_mixed}
    libri_test:
      enrol: {kaldi: libri_test_enrolls}
      trial: {kaldi: libri_test_trials_mixed}
    IEMOCAP_dev: {trial: {kaldi: IEMOCAP_dev}, trials: none}
    IEMOCAP_test: {trial: {kaldi: IEMOCAP_test}, trials: none}
encoders:
  published: {use: wavlm-ecapa, checkpoint: exp/asv_ssl/embedding_model.ckpt}
  tuned: {use: wavlm-ecapa, checkpoint: exp/asv_ssl/embedding_model.ckpt, train: {epochs: 2}}
anonymizers:
  mcadams: {use: mcadams}
attackers:
  asv-eval: {use: lazy-informed, encoder: published, normalise: true}
  asv-eval-anon: {use: semi-informed, encoder: tuned, snorm: 0, normalise: true}
utility:
  wer: {use: speechbrain-wer, model: exp/asr, text: vpc2024, datasets: [libri_dev, libri_test]}
  emotion: {use: fold-emotion, models: exp/ser, datasets: [IEMOCAP_dev, IEMOCAP_test]}
challenge_summary: {original: asv-eval, anonymized: asv-eval-anon, year: 2026}
