// Why a user gets an item: the paths behind its score.
// Needs: user
// Optional: item (an id or a title), dataset
// One row for each of the three strongest paths to the top three items, or for all five stored ones
// to one item. `base`, `rest` and the rows' contributions add up to the score. `contribution` is
// null where the model gives only attention. The picture takes one item apart, so as to be legible.
WITH toString($user) AS userId, // To ask about someone else, put their id here.
     toString($item) AS wanted, // A title or an id in quotes, or null for their top three.
     $dataset AS dataset
OPTIONAL MATCH (d:KgDataset)
WHERE d.name = dataset OR dataset IS NULL AND COUNT { (:KgDataset) } = 1
OPTIONAL MATCH (user:KgUser {load: d.load, id: userId})
USING INDEX SEEK user:KgUser(load, id)
OPTIONAL MATCH (byId:KgItem {load: d.load, id: wanted})
USING INDEX SEEK byId:KgItem(load, id)
WITH *, CASE WHEN wanted IS NULL THEN [] WHEN byId IS NOT NULL THEN [byId] ELSE COLLECT {
  MATCH (titled:KgItem {load: d.load})
  WHERE titled.id IS NOT NULL AND toLower(titled.name) + ' (' STARTS WITH toLower(wanted) + ' ('
  RETURN titled
} END AS items
WITH *, COLLECT {
  MATCH recommended = (user)-[r:RECOMMENDED {run: d.published}]->(item)
  WHERE item IN items OR wanted IS NULL AND r.rank <= 3
  // The reasons are parallel lists, strongest first. An item that has none still gets a row.
  WITH recommended, r, item,
       size(r.reason_items[..CASE WHEN wanted IS NULL THEN 3 ELSE 10 END]) AS reasons
  UNWIND CASE reasons WHEN 0 THEN [0] ELSE range(0, reasons - 1) END AS n
  OPTIONAL MATCH (seen:KgItem {load: d.load, id: r.reason_items[n]})
  USING INDEX SEEK seen:KgItem(load, id)
  OPTIONAL MATCH (value:KgValue {load: d.load, type: r.reason_types[n], id: r.reason_values[n]})
  USING INDEX SEEK value:KgValue(load, type, id)

  // A shared value is reached through its node, so hubs that have no RELATED edges work too.
  WITH recommended, r, item, reasons, n, seen, value, CASE
    WHEN r.reason_given[n] THEN [
      p = (user)-[:INTERACTED]->(seen)-[given:RELATED]-(item)
      WHERE given.derived IS NULL AND coalesce(given.type, 'related') = r.reason_types[n]
        AND coalesce(toString(given.value), '') = r.reason_values[n] | p]
    WHEN value IS NULL THEN [p = (user)-[:INTERACTED]->(seen) | p]
    ELSE [p = (user)-[:INTERACTED]->(seen)-->(value)<--(item) | p]
  END AS paths, [
    (user)-[weight:BECAUSE {run: r.run, rank: r.rank, place: n}]->(seen) | weight
  ] AS weights
  RETURN {
    rank: r.rank, item: item.name, sentence: CASE n WHEN 0 THEN r.sentence END,
    score: round(r.score, 6), base: round(r.base, 6),
    rest: round(reduce(sum = r.rest, part IN r.reason_contributions[reasons..] | sum + part), 6),
    because: seen.name, type: r.reason_types[n],
    value: coalesce(value.name, nullIf(r.reason_values[n], '')),
    attention: round(r.reason_attention[n], 6),
    contribution: CASE r.basis WHEN 'contribution' THEN round(r.reason_contributions[n], 6) END,
    paths: CASE WHEN wanted IS NULL AND r.rank > 1 OR n >= 3 THEN [] ELSE
      coalesce(paths + weights, []) + [(user)-[part:ADDS {run: r.run}]->(item) WHERE n = 0 | part]
    END + CASE n WHEN 0 THEN [recommended] ELSE [] END
  } ORDER BY r.rank, n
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
  WHEN wanted IS NOT NULL AND size(items) = 0 THEN reduce(
    text = 'There is no such item. The nearest are', name IN COLLECT {
      MATCH (near:KgItem {load: d.load}) WHERE near.id IS NOT NULL
      WITH near, toLower(near.name) AS a, toLower(left(coalesce(wanted, ''), 60)) AS b
      RETURN near.name
      ORDER BY a CONTAINS b DESC, 1.0 * reduce(alike = 0, n IN range(0, size(b) - 1) | alike
        + toInteger(a CONTAINS substring(b + '  ', n, 2))
        + toInteger(substring(a, n, 1) = substring(b, n, 1))
      ) / (size(a) + size(b)) DESC LIMIT 5
    } | text + ' "' + name + '"')
  ELSE reduce(text = 'The command kgrec why explains any item. The graph holds only their top ten:',
    name IN COLLECT {
      MATCH (user)-[r:RECOMMENDED {run: d.published}]->(item) RETURN item.name ORDER BY r.rank
    } | text + ' "' + name + '"')
END AS note
UNWIND range(0, coalesce(nullIf(size(rows), 0), 1) - 1) AS n
WITH rows[n] AS row, note,
     CASE n WHEN size(rows) - 1 THEN reduce(got = [], each IN rows | got + each.paths) END AS paths
RETURN note, row.rank AS rank, row.item AS item, row.because AS because, row.type AS type,
       row.value AS value, row.contribution AS contribution, row.base AS base, row.rest AS rest,
       row.score AS score, row.sentence AS sentence, row.attention AS attention,
       coalesce(paths, []) AS paths
