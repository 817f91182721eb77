- name: tied quantile edges merge, leaving no empty bin
  steps: [bin: {count: 4, method: quantile}]
  fit: {x: [1.0, 2.0, 5.0, 5.0, 5.0, 5.0, 5.0, 8.0, 9.0]}
  apply: {x: [-100.0, 2.0, 5.0, 100.0]}
  expect: {x: [0, 0, 1, 1]}
- name: a mostly zero column doesn't collapse into one bin
  steps: [bin: {count: 4, method: quantile}]
  fit: {x: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 3.0, 8.0]}
  apply: {x: [0.0, 3.0, 8.0]}
  expect: {x: [0, 1, 1]}
- name: an edge belongs to the bin above it
  steps: [bin: {edges: [50, 500], labels: [low, mid, high]}]
  fit: {x: [49.99, 50.0, 500.0, null]}
  expect: {x: [low, mid, high, null]}
- name: a cycle's period isn't its largest value
  steps: [cyclic: {columns: hour, period: 24}]
  fit: {hour: [0, 6, 18]}
  expect: {hour_sin: [0.0, 1.0, -1.0], hour_cos: [1.0, 0.0, 0.0]}
- name: a power transform of years stays finite and keeps them apart
  steps: [power: {}, scale: {method: minmax}]
  fit: {year: [2011.0, 2012.0, 2012.0, 2012.0, 2010.0, 2012.0, 1961.0, 2011.0]}
  apply: {year: [1961.0, 2012.0]}
  expect: {year: [0.0, 1.0]}
- name: a fill of the wrong type isn't skipped
  steps: [impute: {columns: [age], strategy: constant, value: unknown}]
  fit: {age: [30, null]}
  error: [age]
- name: a fill from other columns
  steps: [impute: {columns: total, strategy: expression, expr: price * units}]
  fit: {total: [7.0, null], price: [2.0, 2.5], units: [3, 4]}
  expect: {total: [7.0, 10.0]}
- name: a constant column is one bin
  steps: [bin: {columns: a, count: 3}, bin: {columns: b, count: 3, method: uniform}]
  fit: {a: [2.0, 2.0], b: [2.0, 2.0]}
  apply: {a: [1.0, 3.0], b: [1.0, 3.0]}
  expect: {a: [0, 0], b: [0, 0]}
- name: more quantile bins than values leave none empty
  steps: [bin: {count: 50}]
  fit: {x: [1.0, 10.0, 100.0]}
  expect: {x: [0, 1, 2]}
- name: labels name the open ends too
  steps: [bin: {edges: [0, 10, 20], labels: [low, high]}]
  fit: {x: [1.0]}
  error: [4 bins, names 2]
- name: labels can be numbers
  steps: [bin: {edges: [10], labels: [0, 2.5], suffix: _rate}]
  fit: {x: [1, 10, null]}
  expect: {x: [1, 10, null], x_rate: [0.0, 2.5, null]}
- name: edges must rise
  steps: [bin: {edges: [5, 5]}]
  fit: {x: [1.0]}
  error: [rising]
- name: an infinity has no bin
  steps: [bin: {edges: [5]}]
  fit: {x: [1.0, .inf]}
  error: [x, infinite]
- name: a cycle's columns replace their source
  steps: [cyclic: {columns: day, period: 4}]
  fit: {day: [-1, null], x: [1, 2]}
  columns: [x, day_sin, day_cos]
  expect: {day_sin: [-1.0, null], day_cos: [0.0, null]}
- name: a value too large to place in its cycle is invalid
  steps: [cyclic: {period: 24}]
  fit: {hour: [1.0e+30]}
  error: [hour, too large]
- name: clipping can leave one side open
  steps: [clip: {columns: a, min: 0}, clip: {columns: b, quantiles: [null, 0.75]}]
  fit: {a: [-1, 5, null], b: [0, 10, 20]}
  expect: {a: [0.0, 5.0, null], b: [0.0, 10.0, 15.0]}
- name: clipping needs a limit
  steps: [clip: {}]
  fit: {x: [1.0]}
  error: [min, quantiles]
- name: clipping takes shares, not percentages
  steps: [clip: {quantiles: [1, 99]}]
  fit: {x: [1.0]}
  error: [from 0 to 1]
- name: Box-Cox refuses zero
  steps: [power: {method: box_cox}]
  fit: {x: [0.0, 1.0, 5.0]}
  error: [x, yeo_johnson]
- name: a power transform leaves a constant column alone
  steps: [power: {}]
  fit: {x: [0.1, 0.1, null]}
  expect: {x: [0.1, 0.1, null]}
- name: tied values take their middle rank
  steps: [quantile: {}]
  fit: {x: [1.0, 5.0, 5.0, 5.0, 9.0]}
  apply: {x: [0.0, 1.0, 3.0, 5.0, 9.0, 10.0, null]}
  expect: {x: [0.0, 0.0, 0.125, 0.5, 1.0, 1.0, null]}
- name: an expression counts only where it fills
  steps: [impute: {columns: price, strategy: expression, expr: total / units}]
  fit: {price: [3, null, null], total: [0.0, 5.0, null], units: [0, 2, 2]}
  expect: {price: [3.0, 2.5, null]}
- name: an expression that fails where it fills is invalid
  steps: [impute: {columns: price, strategy: expression, expr: total / units}]
  fit: {price: [3.0, null], total: [1.0, 5.0], units: [1, 0]}
  error: [price, zero]
- name: a value backs an expression up
  steps: [impute: {columns: city, strategy: expression, expr: upper(town), value: none}]
  fit: {city: [Pune, "", null], town: [a, lyon, null]}
  expect: {city: [Pune, LYON, none]}
- name: an expression sees the step's input
  steps: [impute: {columns: [a, b], strategy: expression, expr: "coalesce(a, b, 0) + 1"}]
  fit: {a: [null, 1], b: [null, null]}
  expect: {a: [1, 1], b: [1.0, 2.0]}
- name: an expression of the wrong type isn't converted
  steps: [impute: {columns: city, strategy: expression, expr: units}]
  fit: {city: [Pune, null], units: [1, 2]}
  error: [city, text, integer]
- name: an expression can't fill from the target
  recipe: {target: y, steps: [impute: {columns: x, strategy: expression, expr: y * 2}]}
  fit: {x: [1.0, null], y: [1.0, 2.0]}
  error: [leak]
- name: a forest can't fill from the target
  recipe: {target: y, steps: [impute: {columns: x, strategy: forest, using: [z, y]}]}
  fit: {x: [1.0, null], y: [1.0, 2.0], z: [1, 2]}
  error: [leak, using]
- name: a forest needs another column
  steps: [impute: {strategy: forest}]
  fit: {x: [1.0, null]}
  error: [x, using]
- name: a forest fills a constant column with its constant
  steps: [impute: {columns: x, strategy: forest}]
  fit: {x: [0.1, null, 0.1], z: [1, 2, 3]}
  expect: {x: [0.1, 0.1, 0.1]}
- name: a forest with nothing to learn from takes the fallback
  steps: [impute: {columns: x, strategy: forest, value: 7}]
  fit: {x: [null, null], z: [1, 2]}
  expect: {x: [7.0, 7.0]}
