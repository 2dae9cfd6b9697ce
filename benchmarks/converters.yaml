# Whether the converters reach their targets' voices, and what WORLD alone costs in WER.
extends: libri-mini
name: converters
encoders: {stem: null, harmonics: null, whisper-head: null, batch-mean-opponent: null}
anonymizers:
  mcadams: null
  batch-mean: null
  world: {use: converters.py:resynthesis}
attackers: null
utility:
  pesq: null
  nearer: {use: converters.py:Nearer, encoder: ge2e}
