site_name: vpbench
site_description: How private is a voice anonymizer, really?
use_directory_urls: false  # so that the site opens from disk
strict: true
hooks: [scripts/mkdocs_hooks.py]
theme:
  name: mkdocs
  highlightjs: false  # it would be fetched from the network
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /runs/
nav:
  - Home: index.md
  - Start:
      - start/index.md
      - start/tutorial.md
      - start/concepts.md
      - start/switching.md
      - start/challenge.md
  - Guides:
      - guides/index.md
      - guides/own-corpus.md
      - guides/data.md
      - guides/labels.md
      - guides/sweeps.md
      - guides/python.md
      - guides/debugging.md
      - guides/recordings.md
      - guides/reports.md
      - guides/listening.md
      - guides/large-runs.md
  - Extending:
      - extending/index.md
      - extending/anonymizers.md
      - extending/encoders.md
      - extending/attackers.md
      - extending/fusion.md
      - extending/purifiers.md
      - extending/metrics.md
      - extending/training.md
      - extending/testing.md
      - extending/pitfalls.md
  - Built-ins:
      - built-ins/index.md
      - built-ins/anonymizers.md
      - built-ins/adversarial.md
      - built-ins/conversion.md
      - built-ins/attackers.md
      - built-ins/metrics.md
      - built-ins/ranking.md
  - Reference:
      - reference/index.md
      - reference/commands.md
      - reference/protocol.md
      - reference/run-folder.md
      - reference/python/vpbench.md
      - reference/python/io.md
      - reference/python/dsp.md
      - reference/python/models.md
      - reference/python/training.md
      - reference/python/testing.md
      - reference/glossary.md
  - Results:
      - results/index.md
      - results/libri-mini.md
      - results/what-is-kept.md
      - results/any-to-any.md
      - results/stability.md
      - results/long-training.md
      - results/target-robustness.md
      - results/performance.md
  - Development:
      - development/index.md
      - development/architecture.md
      - development/compatibility.md
