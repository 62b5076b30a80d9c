site_name: utaam-augment
theme: readthedocs

nav:
  - index.md
  - Find out what you need:
      - Checks and stress tests: diagnosis.md
  - Add it to your training:
      - FaceMix: face-mix.md
      - datasets.md
      - transforms.md
      - pipelines.md
  - Train a detector:
      - Detectors: detectors.md
  - Prepare your files:
      - File formats: formats.md
      - schemes.md
  - Build your own model:
      - Your own model: own-model.md
  - Background and reference:
      - results.md
      - experiments.md
      - method.md
      - Model card: model-card.md
      - api.md

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            # Only these members are for users. The classes' other members serve the package itself.
            filters:
              - "^(fit|predict|save|load|has_confidence|source_sizes|weights_by_yaw|yaw_edges)$"
              - "^(freeze|set_epoch|epoch|keypoints|plan|faces|report|read_photo|to_dict|from_dict|from_json)$"
              - "^(synthesize|sample|build|filled|truncations|completions|steps|parameters|reconstruction)$"
              - "^(FaceMix|Random.*)$"
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - pymdownx.arithmatex:
      generic: true
  # The pages write equations as GitHub does, in fences marked "math".
  - pymdownx.superfences:
      custom_fences:
        - name: math
          class: arithmatex
          format: !!python/object/apply:pymdownx.arithmatex.arithmatex_fenced_format { kwds: { mode: generic } }

extra_javascript:
  - https://cdnjs.cloudflare.com/ajax/libs/mathjax/3.2.2/es5/tex-mml-chtml.js
