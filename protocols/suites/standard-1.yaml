# The strongest attackers that we know, at a cost that two cores can bear. Needs the extra ge2e.
encoders:
  stem: {use: whisper-stats, model: openai/whisper-tiny}
  ge2e: {use: ge2e}
  harmonics: {use: harmonics}
  whisper-head: {use: ssl, model: openai/whisper-tiny, layers: [0, 2], width: 128}
  inversion: {use: inversion}
  prosody: {use: prosody}
attackers:
  lazy-stem: {use: lazy-informed, encoder: stem}
  lazy-ge2e: {use: lazy-informed, encoder: ge2e}
  semi-stem: {use: semi-informed, encoder: stem, enrol_copies: 4}
  semi-ge2e: {use: semi-informed, encoder: ge2e, enrol_copies: 4}
  semi-harmonics: {use: semi-informed, encoder: harmonics, enrol_copies: 4}
  semi-whisper-head: {use: semi-informed, encoder: whisper-head, enrol_copies: 4}
  semi-inversion: {use: semi-informed, encoder: inversion, enrol_copies: 4}
  semi-prosody: {use: semi-informed, encoder: prosody, enrol_copies: 4}
  restored-stem: {use: semi-informed, encoder: stem, purify: [{use: restore, copies: 2}]}
  restored-ge2e: {use: semi-informed, encoder: ge2e, purify: [{use: restore, copies: 2}]}
  fusion:
    use: fusion
    attackers:
      [semi-stem, semi-ge2e, semi-harmonics, semi-inversion, semi-prosody, restored-stem, restored-ge2e]
  text: {use: text}
