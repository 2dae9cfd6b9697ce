# The protocol of run.tar.gz. generator.safetensors.gz was trained against `lstm` and `stem`.
extends: data.yaml
name: released
encoders:
  stem: whisper-stats
  lstm: ge2e
  pulse: harmonics
  tiny: {use: ecapa, preset: small, width: 8, train: {epochs: 1, batch: 8, chunk_seconds: 1.0}}
  own: lab.py:Spectrum
  pooled: network.py:Pooled
anonymizers:
  mcadams: mcadams
attackers:
  lazy: {use: lazy-informed, encoder: lstm, purify: [quantize]}
  stem: {use: lazy-informed, encoder: stem}
  semi: {use: semi-informed, encoder: pulse}
  tiny: {use: lazy-informed, encoder: tiny}
  pooled: {use: lazy-informed, encoder: pooled}
  own: {use: lab.py:Centred, encoder: own}
utility:
  snr: snr
  energy: lab.py:Energy
