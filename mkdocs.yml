site_name: gametools
docs_dir: build/manual  # `make docs` gathers the pages here, laid out as in the repository
site_dir: build/site
use_directory_urls: false  # so that the pages also open from a disk; only search needs a server
strict: true
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
hooks: [docs/site.py]

theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
extra_css: [docs/site.css]
markdown_extensions: [pymdownx.superfences]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            # A settings class lists its fields as parameters, and has no signature of its own.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - README.md
  - Tutorial: docs/tutorial.md
  - How to:
      - docs/mechanisms.md
      - docs/own-data.md
      - docs/own-rule.md
      - docs/pytorch.md
      - docs/training.md
      - docs/calibrate.md
      - docs/repair.md
      - docs/equilibrium.md
      - docs/games.md
      - docs/finite-games.md
      - docs/steps.md
      - docs/own-claim.md
      - docs/figures.md
      - docs/sweeps.md
      - docs/audit.md
  - Reference:
      - docs/glossary.md
      - docs/verdicts.md
      - docs/scenarios.md
      - docs/notation.md
      - docs/commands.md
      - docs/api.md
      - docs/limits.md
      - CHANGELOG.md
  - Methods:
      - docs/methods.md
      - docs/convex.md
      - docs/simulation.md
      - docs/payment-rules.md
      - docs/counterexamples.md
      - figures/README.md
      - docs/benchmarks.md
      - docs/architecture.md

not_in_nav: analysis/*.md
