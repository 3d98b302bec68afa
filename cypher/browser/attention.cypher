// A user's attention by relation type, with the values of each type that their history has most.
// Needs: user
// Optional: limit (3 values of each type), dataset
// A model without that first level attends to history items: those behind the top recommendation.
WITH toString($user) AS userId, // To ask about someone else, put their id here.
     $dataset AS dataset
OPTIONAL MATCH (d:KgDataset)
WHERE d.name = dataset OR dataset IS NULL AND COUNT { (:KgDataset) } = 1
OPTIONAL MATCH (user:KgUser {load: d.load, id: userId})
USING INDEX SEEK user:KgUser(load, id)
WITH *, COLLECT {
  CALL (d, user) {
    MATCH attends = (user)-[a:ATTENDS {run: d.published}]->(kind:KgRelationType)
    // Each value is drawn through the latest history item that has it.
    CALL (user, kind) {
      MATCH path = (user)-[i:INTERACTED]->(:KgItem)-->(value:KgValue {type: kind.name})
      WITH value, path ORDER BY coalesce(i.time, -Infinity) DESC, i.seq DESC
      WITH value, count(*) AS items, head(collect(path)) AS path
      ORDER BY items DESC, value.name
      LIMIT coalesce(toInteger($limit), 3)
      RETURN collect(value.name) AS values, collect(items) AS items, collect(path) AS drawn
    }
    RETURN kind.name AS type, a.weight AS attention, values, items, [attends] + drawn AS paths

    UNION ALL
    MATCH (user)-[r:RECOMMENDED {run: d.published, rank: 1}]->(:KgItem)
    WHERE NOT EXISTS { (user)-[:ATTENDS {run: d.published}]->() }
    UNWIND range(0, size(r.reason_items) - 1) AS n
    MATCH path = (user)-[:INTERACTED]->(seen:KgItem {id: r.reason_items[n]})
    // One item can be behind several paths, which then have the same attention.
    WITH d, user, seen, path, max(r.reason_attention[n]) AS attention
    RETURN 'history item' AS type, attention, [seen.name] AS values, [1] AS items,
           [path] + [(user)-[w:BECAUSE {run: d.published, rank: 1}]->(seen) | w] AS paths
  }
  RETURN {
    type: type, attention: round(attention, 6), top_values: values, history_items: items,
    paths: paths
  } ORDER BY attention DESC, type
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
  ELSE 'The published run stores no attention for this user.'
END AS note
UNWIND range(0, coalesce(nullIf(size(rows), 0), 1) - 1) AS n
WITH rows[n] AS row, note,
     CASE n WHEN size(rows) - 1 THEN reduce(got = [], each IN rows | got + each.paths) END AS paths
RETURN note, row.type AS type, row.attention AS attention, row.top_values AS top_values,
       row.history_items AS history_items, coalesce(paths, []) AS paths
