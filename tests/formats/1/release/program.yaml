extends: data.yaml
encoders:
  own: lab.py:Spectrum
anonymizers:
  mix: {use: lab.py:Mix, targets: random, level: speaker}
  quiet: lab.py:halve
attackers:
  own: {use: lab.py:Centred, encoder: own}
  cleaned: {use: lab.py:Centred, encoder: own, purify: [lab.py:Quieter]}
  sum: {use: lab.py:Sum, attackers: [own, cleaned], folds: 1}
utility:
  energy: lab.py:Energy
