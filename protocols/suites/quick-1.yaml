# A few cheap attackers, for trying things out. Its verdicts overstate privacy, and are marked.
encoders:
  stem: {use: whisper-stats, model: openai/whisper-tiny}
attackers:
  lazy-stem: {use: lazy-informed, encoder: stem}
  semi-stem: {use: semi-informed, encoder: stem, enrol_copies: 2}
