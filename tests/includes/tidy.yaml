params: {kind: log1p}
steps:
  - impute: {columns: ${columns}}
  - log: {columns: [${columns}], kind: ${kind}}
