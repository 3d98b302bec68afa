// A user's recommendations, grouped by the values that their three strongest reasons go through.
// Needs: user
// Optional: limit (10), dataset
WITH toString($user) AS userId, // To ask about someone else, put their id here.
     $dataset AS dataset
OPTIONAL MATCH (d:KgDataset)
WHERE d.name = dataset OR dataset IS NULL AND COUNT { (:KgDataset) } = 1
OPTIONAL MATCH (user:KgUser {load: d.load, id: userId})
USING INDEX SEEK user:KgUser(load, id)
WITH *, COLLECT {
  MATCH recommended = (user)-[r:RECOMMENDED {run: d.published}]->(item)
  WITH recommended, r, item
  ORDER BY r.rank
  LIMIT coalesce(toInteger($limit), 10)

  CALL (d, r, item) {
    UNWIND range(0, size(r.reason_items[..3]) - 1) AS n
    OPTIONAL MATCH (seen:KgItem {load: d.load, id: r.reason_items[n]})
    USING INDEX SEEK seen:KgItem(load, id)
    OPTIONAL MATCH (value:KgValue {load: d.load, type: r.reason_types[n], id: r.reason_values[n]})
    USING INDEX SEEK value:KgValue(load, type, id)
    OPTIONAL MATCH shared = (item)-->(value)
    // An edge given outright has no value node, so it is drawn to the history item itself.
    OPTIONAL MATCH given = (item)-[edge:RELATED]-(seen)
    WHERE r.reason_given[n] AND edge.derived IS NULL
      AND coalesce(edge.type, 'related') = r.reason_types[n]
    WITH n, seen, coalesce(value.name, r.reason_types[n]) AS through,
         coalesce(given, shared) AS path
    ORDER BY n
    RETURN collect(DISTINCT seen.name) AS because, collect(DISTINCT through) AS through,
           collect(DISTINCT path) AS paths
  }
  RETURN {
    rank: r.rank, item: item.name, sentence: r.sentence, score: round(r.score, 6), through: through,
    because: because, paths: [recommended] + paths
  } ORDER BY r.rank
} AS rows

// Without rows, one says why. The picture goes with the last row, so that the others read well.
WITH *, CASE
  WHEN size(rows) > 0 THEN null
  WHEN d IS NULL THEN reduce(text = 'Name a dataset:',
    name IN COLLECT { MATCH (each:KgDataset) RETURN each.name } | text + ' "' + name + '"')
  WHEN d.published IS NULL THEN 'Nothing is published yet. Run: kgrec train'
  WHEN user IS NULL THEN reduce(text = 'There is no such user. The nearest are',
    name IN COLLECT {
      MATCH (near:KgUser {load: d.load}) WHERE near.id IS NOT NULL
      WITH near, toLower(near.id) AS a, toLower(left(coalesce(userId, ''), 60)) AS b
      RETURN near.id
      ORDER BY a CONTAINS b DESC, 1.0 * reduce(alike = 0, n IN range(0, size(b) - 1) | alike
        + toInteger(a CONTAINS substring(b + '  ', n, 2))
        + toInteger(substring(a, n, 1) = substring(b, n, 1))
      ) / (size(a) + size(b)) DESC LIMIT 5
    } | text + ' "' + name + '"')
  ELSE 'This user has no stored list.'
END AS note
UNWIND range(0, coalesce(nullIf(size(rows), 0), 1) - 1) AS n
WITH rows[n] AS row, note,
     CASE n WHEN size(rows) - 1 THEN reduce(got = [], each IN rows | got + each.paths) END AS paths
RETURN note, row.rank AS rank, row.item AS item, row.sentence AS sentence, row.score AS score,
       row.through AS through, row.because AS because, coalesce(paths, []) AS paths
