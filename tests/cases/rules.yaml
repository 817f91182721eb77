- name: a selector passes over what the target is made from, even before it is made
  recipe: {target: y, steps: [scale: {}, derive: {y: log10(price)}]}
  fit: {x: [1.0, 3.0], price: [10.0, 1000.0]}
  columns: [x, y]
  expect: {x: [-1.0, 1.0], y: [1.0, 3.0]}
- name: the target's steps are skipped when it is absent
  recipe: {target: y, steps: [filter: price > 0, derive: {y: ln(price)}, scale: {columns: y}]}
  fit: {x: [1, 2, 3], price: [1.0, 2.0, 0.0]}
  apply: {x: [5]}
  columns: [x]
- name: a filter on the target leaves new rows alone
  recipe: {target: y, steps: [filter: y > 0, scale: {}]}
  fit: {x: [1.0, 3.0, 100.0], y: [1, 1, 0]}
  expect: {x: [-1.0, 1.0, 98.0]}
- name: a gap in a feature still drops a row when the target is named with it
  recipe: {target: y, steps: [drop_missing: {columns: [x, y]}]}
  fit: {x: [1, null, 3], y: [1, 1, null]}
  expect: {x: [1, 3]}
- name: an ingredient of the target can be allowed as a feature
  recipe: {target: {name: y, also_features: [rooms]}, steps: [derive: {y: price / rooms}]}
  fit: {rooms: [2], price: [10.0]}
  columns: [rooms, y]
- name: a fill by the target leaks
  recipe: {target: y, steps: [impute: {columns: x, by: y}]}
  fit: {x: [1.0, null], y: [0, 1]}
  error: [x, target, leak]
- name: a renamed target is still guarded
  recipe: {target: y, steps: [rename: {label: y}, flag_missing: y]}
  fit: {label: [0, null]}
  error: [y_missing, leak]
- name: a kept column is optional, and an extra one passes through
  recipe: {keep: id, steps: [scale: {}]}
  fit: {id: [1, 2], x: [1.0, 3.0]}
  apply: {note: [n], x: [3.0]}
  columns: [x, note]
- name: a kept column isn't changed
  recipe: {keep: id, steps: [scale: {columns: id}]}
  fit: {id: [1, 2]}
  error: [id, kept]
- name: a feature that no step touches is still required
  steps: []
  fit: {a: [1], b: [2]}
  apply: {a: [1]}
  error: [b]
- name: a column that became text is refused
  steps: []
  fit: {a: [1]}
  apply: {a: [one]}
  error: [a, text]
- name: an integer column may hold fractions later
  steps: [derive: {half: n / 2}, scale: {columns: n}]
  fit: {n: [1, 3]}
  apply: {n: [2.5]}
  expect: {n: [0.5], half: [1.25]}
- name: 64-bit keys stay apart
  steps: [impute: {strategy: mode}, ordinal: {columns: k}]
  fit: {k: [9007199254740993, 9007199254740992, 9007199254740993, null]}
  expect: {k: [1, 0, 1, 1]}
- name: both zeros are one level
  steps: [one_hot: {columns: z}]
  fit: {z: [0.0, -0.0, 1.5]}
  columns: [z_0, z_1.5]
- name: of two flags with one name, the later gets a number
  steps: [one_hot: {}]
  fit: {c: [missing, null]}
  columns: [c_missing, c_missing_2]
  expect: {c_missing: [1, 0], c_missing_2: [0, 1]}
- name: a later step can name a flag
  steps: [one_hot: {}, derive: {both: c_a * n}, drop: [c_b], scale: {columns: both, method: maxabs}]
  fit: {c: [a, b], n: [4, 5]}
  columns: [c_a, n, both]
  expect: {both: [1.0, 0.0]}
- name: a lumped level isn't unseen
  steps: [one_hot: {min_count: 2, unseen: drop}]
  fit: {c: [a, a, b]}
  apply: {c: [b, new, a]}
  expect: {c_other: [1, 0]}
- name: listed levels keep their order
  steps: [ordinal: {order: [low, mid, high], unseen: missing}]
  fit: {size: [high, low, huge]}
  expect: {size: [2, 0, null]}
- name: a fallback fills a column with no values
  steps: [impute: {strategy: mean, value: {x: 7}}]
  fit: {x: [null, null]}
  apply: {x: [null, 1.5]}
  expect: {x: [7.0, 1.5]}
- name: markers are missing in a column that no step touches
  recipe: {read: {missing: {days: [-1]}}, steps: []}
  fit: {days: [-1, 3], other: [-1, 3]}
  expect: {days: [null, 3], other: [-1, 3]}
- name: a row that a filter dropped can't be invalid
  steps: [filter: x > 0, log: {kind: log2}]
  fit: {x: [-1.0, 8.0]}
  expect: {x: [3.0]}
- name: a constant fill can be invalid later on
  steps: [impute: {strategy: constant, value: 0}, log: {}, scale: {}]
  fit: {x: [1.0, 2.0, null]}
  error: [x, log1p]
- name: a value made missing isn't counted as a filled one
  steps: [impute: {}, log: {kind: log2, invalid: missing}, scale: {}]
  fit: {x: [-1.0, 2.0, 8.0, 8.0, 8.0, null, 2.0, 2.0, 16.0, 1.0, 8.0]}
  apply: {x: [4.0]}
  expect: {x: [-0.10819173822463238]}
- name: a column that is dropped for its gaps doesn't fail a later step
  steps: [drop_columns: {missing_above: 0.5}, scale: {}]
  fit: {x: [1.0, 3.0], empty: [.nan, .nan], none: [null, null]}
  columns: [x]
- name: quarantine needs somewhere to put its rows
  steps: [require: {where: x > 0, invalid: quarantine}]
  fit: {x: [1, 0]}
  error: [quarantine, run]
- name: a missing value breaks a rule
  steps: [require: x > 0]
  fit: {x: [1, null]}
  error: [x > 0, 1 row]
- name: values near the largest float scale without overflow
  steps: [scale: {}]
  fit: {x: [1.7e+308, -1.7e+308, 1.7e+308, 1.7e+308, 1.7e+308]}
  expect: {x: [0.5, -2.0, 0.5, 0.5, 0.5]}
- name: a copy of the target leaks
  recipe: {target: y, steps: [derive: {copy: y}]}
  fit: {y: [1]}
  error: [copy, leak]
- name: the steps on the way to the target leave the output with its source
  recipe: {target: y, steps: [impute: {columns: price}, derive: {cents: price * 100, y: ln(cents)}]}
  fit: {x: [1], price: [2.0]}
  columns: [x, y]
- name: a list in place of options is the columns
  steps: [scale: [a, b], log: c]
  fit: {a: [1, 3], b: [1, 3], c: [1, 1], d: [1, 3]}
  expect: {a: [-1.0, 1.0], b: [-1.0, 1.0], c: [0.0, 0.0], d: [1, 3]}
- name: a label that the order doesn't list isn't a class of its own
  recipe: {target: y, steps: [ordinal: {columns: y, order: ["no", "Yes"]}]}
  fit: {y: ["no", "yes"]}
  error: [y, "'yes'"]
