// How two items are related: shared values, edges given outright, and users in common.
// Needs: item, other
// Optional: dataset
// Each is an id or a title. `count` is how many items have the value, or how many users have both.
WITH toString($item) AS first, toString($other) AS second, // Two titles or ids, in quotes.
     $dataset AS dataset
OPTIONAL MATCH (d:KgDataset)
WHERE d.name = dataset OR dataset IS NULL AND COUNT { (:KgDataset) } = 1
CALL (d, first, second) {
  UNWIND [first, second] AS wanted
  OPTIONAL MATCH (byId:KgItem {load: d.load, id: wanted})
  USING INDEX SEEK byId:KgItem(load, id)
  RETURN collect(CASE WHEN byId IS NOT NULL THEN [byId] ELSE COLLECT {
    MATCH (titled:KgItem {load: d.load})
    WHERE titled.id IS NOT NULL AND toLower(titled.name) + ' (' STARTS WITH toLower(wanted) + ' ('
    RETURN titled
  } END) AS found
}
WITH *, CASE size(found[0]) WHEN 0 THEN first ELSE second END AS missed, COLLECT {
  UNWIND found[0] AS item
  UNWIND found[1] AS other

  CALL (item, other) {
    // Through the value's node, so hubs that have no RELATED edges are found too.
    MATCH path = (item)-->(value:KgValue)<--(other)
    RETURN 1 AS section, value.type AS type, value.name AS value,
           COUNT { (value)<--(:KgItem) } AS count, [path] AS paths
    UNION ALL
    MATCH path = (item)-[edge:RELATED]-(other)
    WHERE edge.derived IS NULL
    RETURN 0 AS section, coalesce(edge.type, 'related') AS type, edge.value AS value,
           null AS count, [path] AS paths
    UNION ALL
    OPTIONAL MATCH path = (item)<-[:INTERACTED]-(:KgUser)-[:INTERACTED]->(other)
    WITH collect(path) AS paths
    RETURN 2 AS section, 'users in common' AS type, null AS value,
           size(paths) AS count, paths[..3] AS paths
  }
  RETURN {
    item: item.name, other: other.name, type: type, value: value, count: count,
    paths: [item, other] + paths
  } ORDER BY item.name, other.name, section, count, value
} AS rows

// Without rows, one says why. The picture goes with the last row, so that the others read well.
WITH *, CASE
  WHEN size(rows) > 0 THEN null
  WHEN d IS NULL THEN reduce(text = 'Name a dataset:',
    name IN COLLECT { MATCH (each:KgDataset) RETURN each.name } | text + ' "' + name + '"')
  ELSE reduce(text = 'There is no such item. The nearest are',
    name IN COLLECT {
      MATCH (near:KgItem {load: d.load}) WHERE near.id IS NOT NULL
      WITH near, toLower(near.name) AS a, toLower(left(coalesce(missed, ''), 60)) AS b
      RETURN near.name
      ORDER BY a CONTAINS b DESC, 1.0 * reduce(alike = 0, n IN range(0, size(b) - 1) | alike
        + toInteger(a CONTAINS substring(b + '  ', n, 2))
        + toInteger(substring(a, n, 1) = substring(b, n, 1))
      ) / (size(a) + size(b)) DESC LIMIT 5
    } | text + ' "' + name + '"')
END AS note
UNWIND range(0, coalesce(nullIf(size(rows), 0), 1) - 1) AS n
WITH rows[n] AS row, note,
     CASE n WHEN size(rows) - 1 THEN reduce(got = [], each IN rows | got + each.paths) END AS paths
RETURN note, row.item AS item, row.other AS other, row.type AS type, row.value AS value,
       row.count AS count, coalesce(paths, []) AS paths
