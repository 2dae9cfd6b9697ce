# Track 2 of the VoicePrivacy Challenge 2026 in English, for a GPU. Untested, as vpc2026 is.
version: 1
name: vpc2026-en
extends: vpc2026
data:
  train: {kaldi: train_english}
  eval:
    libri_dev: null
    libri_test: null
    IEMOCAP_dev: null
    IEMOCAP_test: null
    en_dev: {enrol: {kaldi: en_dev_enrolls}, trial: {kaldi: en_dev_trials_mixed}}
    en_test: {enrol: {kaldi: en_test_enrolls}, trial: {kaldi: en_test_trials_mixed}}
    emodata_dev: {trial: {kaldi: emodata_track2_dev}, trials: none}
    emodata_test: {trial: {kaldi: emodata_track2_test}, trials: none}
encoders:
  tuned: {train: {epochs: 4}}
utility:
  wer:
    use: wer
    model: openai/whisper-large-v3
    language: en
    padding: silence
    text: vpc2026
    datasets: [en_dev, en_test]
  emotion: {use: emotion2vec, models: null, datasets: [emodata_dev, emodata_test]}
