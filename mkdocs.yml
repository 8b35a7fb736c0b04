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
      - Tables: tables.md
      - Table files: files.md
      - Information and odd rows: information.md
      - Signals and MNE: signals.md
      - Whitening: whitening.md
      - Networks: networks.md
      - Maps: maps.md
      - Entropy-raising networks: entropy-networks.md
      - Lexicons: lexicons.md
      - Large data: large-data.md
      - The publications, redone: reproductions.md
  - Reference:
      - Commands: commands.md
      - API: api.md
      - Model files: model-files.md
      - Limits: limits.md
      - Benchmarks: benchmarks.md
