// Who gets an item, best rank first, and each one's strongest reason.
// Needs: item
// Optional: limit (8), dataset
// The item is an id or a title. `of` is the number of all the users who get it.
WITH toString($item) AS wanted, // To ask about another item, put its title or id here.
     $dataset AS dataset
OPTIONAL MATCH (d:KgDataset)
WHERE d.name = dataset OR dataset IS NULL AND COUNT { (:KgDataset) } = 1
OPTIONAL MATCH (byId:KgItem {load: d.load, id: wanted})
USING INDEX SEEK byId:KgItem(load, id)
WITH *, CASE WHEN wanted IS NULL THEN [] WHEN byId IS NOT NULL THEN [byId] ELSE COLLECT {
  MATCH (titled:KgItem {load: d.load})
  WHERE titled.id IS NOT NULL AND toLower(titled.name) + ' (' STARTS WITH toLower(wanted) + ' ('
  RETURN titled
} END AS items
WITH *, COLLECT {
  UNWIND items AS item
  WITH item, COUNT { (item)<-[:RECOMMENDED {run: d.published}]-() } AS users
  MATCH recommended = (user:KgUser)-[r:RECOMMENDED {run: d.published}]->(item)
  WITH item, users, recommended, user, r
  ORDER BY r.rank, r.score DESC, user.id
  LIMIT coalesce(toInteger($limit), 8)

  OPTIONAL MATCH (seen:KgItem {load: d.load, id: r.reason_items[0]})
  USING INDEX SEEK seen:KgItem(load, id)
  OPTIONAL MATCH (value:KgValue {load: d.load, type: r.reason_types[0], id: r.reason_values[0]})
  USING INDEX SEEK value:KgValue(load, type, id)
  OPTIONAL MATCH history = (user)-[:INTERACTED]->(seen)
  OPTIONAL MATCH weight = (user)-[:BECAUSE {run: r.run, rank: r.rank, place: 0}]->(seen)
  OPTIONAL MATCH shared = (seen)-->(value)<--(item)
  OPTIONAL MATCH given = (seen)-[edge:RELATED]-(item)
  WHERE r.reason_given[0] AND edge.derived IS NULL
    AND coalesce(edge.type, 'related') = r.reason_types[0]
  WITH item, users, user, r, seen, value,
       [recommended] + collect(DISTINCT history) + collect(DISTINCT weight)
         + collect(coalesce(given, shared)) AS paths, recommended
  RETURN {
    item: item.name, user: user.id, of: users, rank: r.rank, sentence: r.sentence,
    score: round(r.score, 6), because: seen.name, type: r.reason_types[0], value: value.name,
    attention: round(r.reason_attention[0], 6), paths: paths,
    contribution: CASE r.basis WHEN 'contribution' THEN round(r.reason_contributions[0], 6) END
  } ORDER BY r.rank, r.score DESC, user.id
} AS rows

// Without rows, one says why. The picture goes with the last row, so that the others read well.
WITH *, CASE
  WHEN size(rows) > 0 THEN null
  WHEN d IS NULL THEN reduce(text = 'Name a dataset:',
    name IN COLLECT { MATCH (each:KgDataset) RETURN each.name } | text + ' "' + name + '"')
  WHEN d.published IS NULL THEN 'Nothing is published yet. Run: kgrec train'
  WHEN size(items) = 0 THEN reduce(text = 'There is no such item. The nearest are',
    name IN COLLECT {
      MATCH (near:KgItem {load: d.load}) WHERE near.id IS NOT NULL
      WITH near, toLower(near.name) AS a, toLower(left(coalesce(wanted, ''), 60)) AS b
      RETURN near.name
      ORDER BY a CONTAINS b DESC, 1.0 * reduce(alike = 0, n IN range(0, size(b) - 1) | alike
        + toInteger(a CONTAINS substring(b + '  ', n, 2))
        + toInteger(substring(a, n, 1) = substring(b, n, 1))
      ) / (size(a) + size(b)) DESC LIMIT 5
    } | text + ' "' + name + '"')
  ELSE 'No user has it in their top ten.'
END AS note
UNWIND range(0, coalesce(nullIf(size(rows), 0), 1) - 1) AS n
WITH rows[n] AS row, note,
     CASE n WHEN size(rows) - 1 THEN reduce(got = [], each IN rows | got + each.paths) END AS paths
RETURN note, row.item AS item, row.user AS user, row.of AS of, row.rank AS rank,
       row.sentence AS sentence, row.score AS score, row.because AS because, row.type AS type,
       row.value AS value, row.attention AS attention, row.contribution AS contribution,
       coalesce(paths, []) AS paths
