// How a user's published list differs from that of an earlier run, item by item.
// Needs: user
// Optional: run (the name of the other; by default the one published before), dataset
WITH toString($user) AS userId, // To ask about someone else, put their id here.
     toString($run) AS runName, // A run's name in quotes, or null for the one published before.
     $dataset AS dataset // Drawn: two arrows to an item in both lists, one if new, none if dropped.
OPTIONAL MATCH (d:KgDataset)
WHERE d.name = dataset OR dataset IS NULL AND COUNT { (:KgDataset) } = 1
OPTIONAL MATCH (user:KgUser {load: d.load, id: userId})
USING INDEX SEEK user:KgUser(load, id)
WITH *, COLLECT {
  MATCH (other:KgRun {load: d.load})
  WHERE other.key <> d.published AND other.name = coalesce(runName, other.name)
  WITH other
  ORDER BY other.number DESC
  LIMIT 1

  MATCH path = (user)-[r:RECOMMENDED]->(item)
  WHERE r.run IN [d.published, other.key]
  WITH item, other, collect(path) AS paths,
       head(collect(CASE r.run WHEN d.published THEN r END)) AS now,
       head(collect(CASE r.run WHEN other.key THEN r END)) AS before
  WITH *, before.rank - now.rank AS gained
  RETURN {
    item: item.name, rank: now.rank, score: round(now.score, 6), other_run: other.name,
    other_rank: before.rank, other_score: round(before.score, 6), places_gained: gained,
    change: CASE
      WHEN now IS NULL THEN 'dropped from place ' + before.rank
      WHEN before IS NULL THEN 'not in the list of ' + other.name
      WHEN gained = 0 THEN 'in the same place'
      ELSE CASE WHEN gained > 0 THEN 'up' ELSE 'down' END + ' from place ' + before.rank
    END,
    paths: CASE WHEN now IS NULL THEN [item] ELSE paths END
  } ORDER BY now.rank, before.rank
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
  ELSE reduce(text = 'There is no such other run. The graph holds',
    name IN COLLECT { MATCH (run:KgRun {load: d.load}) WHERE run.key IS NOT NULL RETURN run.name }
    | text + ' "' + name + '"')
END AS note
UNWIND range(0, coalesce(nullIf(size(rows), 0), 1) - 1) AS n
WITH rows[n] AS row, note,
     CASE n WHEN size(rows) - 1 THEN reduce(got = [], each IN rows | got + each.paths) END AS paths
RETURN note, row.item AS item, row.rank AS rank, row.change AS change, row.other_run AS other_run,
       row.other_rank AS other_rank, row.places_gained AS places_gained, row.score AS score,
       row.other_score AS other_score, coalesce(paths, []) AS paths
