site_name: pathtracer
use_directory_urls: false
watch: [README.md, pathtracer]
hooks: [tools/home_page.py]
extra_css: [style.css]

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: null
            filters: ["!^_", "!^positional$", "!^model(_config)?$"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - tutorial.md
  - gallery.md
  - Making pictures: [rendering.md, output.md, color.md, batches.md, product-shots.md, motion.md, datasets.md]
  - Describing scenes: [scene-files.md, materials.md, media.md, formats.md, usd.md, materialx.md]
  - Judging renderers: [compare.md, engines.md, testing.md, rasterizer.md, technique-errors.md, research.md]
  - Reference: [commands.md, scene-format.md, api.md, performance.md, internals.md]
