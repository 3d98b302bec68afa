// The values that drive the most recommendations, each with the item that it brings most often.
// Optional: type (such as director), limit (10), dataset
// A value drives a recommendation where it is the strongest reason and lifts the item. Edges given
// outright and the latent relation are counted by their type.
WITH toString($type) AS onlyType, // A type in quotes, such as "director", or null for all.
     $dataset AS dataset // Drawn: each value with the two items that it brings most often.
OPTIONAL MATCH (d:KgDataset)
WHERE d.name = dataset OR dataset IS NULL AND COUNT { (:KgDataset) } = 1
WITH *, COLLECT {
  MATCH (user:KgUser {load: d.load})
  WHERE user.id IS NOT NULL
  MATCH (user)-[r:RECOMMENDED {run: d.published}]->(item)
  WHERE r.reason_lifts[0] > 0 AND r.reason_types[0] = coalesce(onlyType, r.reason_types[0])
  WITH r.reason_types[0] AS type, r.reason_values[0] AS id, item,
       count(*) AS times, sum(r.reason_contributions[0]) AS total
  ORDER BY times DESC, item.name
  WITH type, id, sum(times) AS recommendations, sum(total) AS total, collect(item) AS items
  ORDER BY recommendations DESC, type, id
  LIMIT coalesce(toInteger($limit), 10)

  OPTIONAL MATCH (value:KgValue {load: d.load, type: type, id: id})
  USING INDEX SEEK value:KgValue(load, type, id)
  WITH *, coalesce(value.name, nullIf(id, '')) AS name
  RETURN {
    type: type, value: name, recommendations: recommendations, items: size(items),
    mean_contribution: round(total / recommendations, 6), top_item: items[0].name,
    meaning: CASE type WHEN 'latent' THEN 'A similar audience, with no value in common,'
      ELSE 'Sharing the ' + type + coalesce(' ' + name, '') END
      + ' is the strongest path of ' + recommendations + ' recommendations, most often of '
      + items[0].name + '.',
    paths: COLLECT { UNWIND items[..2] AS item MATCH path = (item)-->(value) RETURN path }
  } ORDER BY recommendations DESC, type, name
} AS rows

// Without rows, one says why. The picture goes with the last row, so that the others read well.
WITH *, CASE
  WHEN size(rows) > 0 THEN null
  WHEN d IS NULL THEN reduce(text = 'Name a dataset:',
    name IN COLLECT { MATCH (each:KgDataset) RETURN each.name } | text + ' "' + name + '"')
  WHEN d.published IS NULL THEN 'Nothing is published yet. Run: kgrec train'
  ELSE reduce(text = 'No strongest path is of that type. The types are', name IN COLLECT {
    MATCH (type:KgRelationType {load: d.load}) WHERE type.name IS NOT NULL RETURN type.name
  } | text + ' "' + name + '"')
END AS note
UNWIND range(0, coalesce(nullIf(size(rows), 0), 1) - 1) AS n
WITH rows[n] AS row, note,
     CASE n WHEN size(rows) - 1 THEN reduce(got = [], each IN rows | got + each.paths) END AS paths
RETURN note, row.meaning AS meaning, row.type AS type, row.value AS value,
       row.recommendations AS recommendations, row.mean_contribution AS mean_contribution,
       row.items AS items, row.top_item AS top_item, coalesce(paths, []) AS paths
