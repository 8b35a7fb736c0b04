site_name: infomax
site_description: Maximum-entropy codes for tables and signals
theme:
  name: readthedocs
  highlightjs: false
use_directory_urls: false
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - attr_list
  - mkdocs-click
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
nav:
  - The idea: index.md
  - Which method: choosing.md
  - Guides:
      - Synthetic data, imputation and density estimation: tables.md
      - Data drift and evaluating synthetic data: compare.md
      - Anomaly detection, outliers and bad cells: outliers.md
      - Table files: files.md
      - Mutual information and transfer entropy: information.md
      - Blind source separation (ICA) and EEG artefacts: signals.md
      - ZCA and PCA whitening: whitening.md
      - Self-organising maps: maps.md
      - Hebbian learning and streaming PCA: networks.md
      - Infomax networks and layers: entropy-networks.md
      - Grapheme-to-phoneme (G2P): lexicons.md
      - Large data: large-data.md
      - Reproductions: reproductions.md
  - Reference:
      - Commands: commands.md
      - API: api.md
      - Model files: model-files.md
      - Limits: limits.md
      - Benchmarks: benchmarks.md
      - Timings: timings.md
