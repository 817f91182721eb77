# yaml-language-server: $schema=../docs/recipe.schema.json
# What was known of the customer when each order was placed?
keep: [order_id, customer]
steps:
  - fill: {columns: city, by: customer, order_by: [placed, order_id]}
  - window:
      by: customer
      order_by: [placed, order_id]
      features:
        orders_before: {count: order_id, current: false}
        spent_30d: {sum: amount, span: 30d}
        mean_6: {mean: amount, rows: 6}
        change: {diff: amount}
        waited: {since: order_id}
  - impute: {columns: [change, waited], strategy: constant, value: 0}
  - log: {columns: [spent_30d, waited], kind: log1p}
  - one_hot: {columns: city}
  - drop: [placed]
