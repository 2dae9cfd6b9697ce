# batch-mean trained for longer, with and without its batch-mean term, under the standard suite.
version: 1
name: batch-mean-long
extends: libri-mini
note: The generators are smaller than the published one, and trained on 96 minutes of speech.
anonymizers:
  mcadams: null
  knn-vc: null
  private-knn-vc: null
  asr-bn: null
  batch-mean: &long
    use: batch-mean
    encoder: batch-mean-opponent
    blocks: 3
    hidden: 256
    strength: 0.03
    dropout: 0
    chunk_seconds: 6
    perceptual_weight: 0.25
    batch_mean_weight: 1.4
    train: {steps: 3200, batch: 8}
  batch-mean-ablated: {<<: *long, batch_mean_weight: 0}
attackers:
  lazy-ecapa: {use: lazy-informed, encoder: batch-mean-opponent}
utility:
  snr: {use: snr}
  mos: {use: mos}  # needs the extra `mos`
tables:
  ablation:
    title: White box, with the batch-mean term less without it, paired over the speakers
    attacker: lazy-ecapa
    intervals: true
    rows:
      - {system: batch-mean, minus: {system: batch-mean-ablated}, label: difference}
    columns: [{metric: deid_eer}, {metric: unlink_eer}]
