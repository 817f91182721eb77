# yaml-language-server: $schema=../docs/recipe.schema.json
# Will a flight from New York arrive over 15 minutes late?
target: late
keep: [flight]
timezone: America/New_York
steps:
  - select: [time_hour, carrier, origin, dest, distance, dep_delay, arr_delay]
  - derive:
      late: arr_delay > 15
      hour: hour(time_hour)
      weekend: dayofweek(time_hour) in (1, 7)
  - drop_missing: {columns: late}
  - impute: {columns: dep_delay, by: carrier}
  - log: {columns: distance}
  - log: {columns: dep_delay, kind: signed}
  - one_hot: {columns: [carrier, origin], min_count: 1000}
  - ordinal: {columns: dest, order: frequency}
  - drop: [time_hour]
  - scale: {}
