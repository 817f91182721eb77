# yaml-language-server: $schema=../docs/recipe.schema.json
target: species
steps:
  - drop: [year]
  - impute: {by: island}
  - log: {columns: body_mass_g}
  - one_hot: {}
  - scale: {}
